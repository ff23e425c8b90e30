#include "tensord/runtime/rpc/http2/status_headers.h"

#include "gtest/gtest.h"

namespace tensord {
namespace {

grpc::Status Parsed(const OwnedHeaders& headers) {
  StatusParser parser;
  for (const auto& [name, value] : headers) parser.Add(name, value);
  return parser.status().value_or(grpc::Status(grpc::StatusCode::DO_NOT_USE, ""));
}

TEST(StatusHeadersTest, EscapesWhatAHeaderCannotHold) {
  EXPECT_EQ(HeadersOf(grpc::Status::OK), (OwnedHeaders{{"grpc-status", "0"}}));
  EXPECT_EQ(HeadersOf({grpc::StatusCode::ABORTED, " 5% of\n\xc3\xa9 ", "abc"}),
            (OwnedHeaders{{"grpc-status", "10"},
                          {"grpc-message", "%205%25 of%0A%C3%A9%20"},
                          {"grpc-status-details-bin", "YWJj"}}));
}

TEST(StatusHeadersTest, EveryByteComesBack) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  const grpc::Status status = Parsed(HeadersOf({grpc::StatusCode::NOT_FOUND, bytes, bytes}));
  EXPECT_EQ(status.error_code(), grpc::StatusCode::NOT_FOUND);
  EXPECT_EQ(status.error_message(), bytes);
  EXPECT_EQ(status.error_details(), bytes);
}

TEST(StatusHeadersTest, MakesTheBestOfOddHeaders) {
  EXPECT_EQ(Parsed({{":status", "503"}}).error_code(), grpc::StatusCode::DO_NOT_USE);
  for (const char* code : {"17", "-1", "", "x"}) {
    EXPECT_EQ(Parsed({{"grpc-status", code}}).error_code(), grpc::StatusCode::UNKNOWN);
  }
  const grpc::Status status = Parsed(
      {{"grpc-status", "3"}, {"grpc-message", "%zz%41%4"}, {"grpc-status-details-bin", "YQ"}});
  EXPECT_EQ(status.error_message(), "%zzA%4");
  EXPECT_EQ(status.error_details(), "a");
}

}  // namespace
}  // namespace tensord
