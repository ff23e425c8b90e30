#include "tensord/runtime/rpc/http2/grpc_headers.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

grpc::Status Parsed(const OwnedHeaders& headers) {
  StatusParser parser;
  for (const auto& [name, value] : headers) parser.Add(name, value);
  return parser.status();
}

TEST(StatusHeadersTest, EscapesWhatAHeaderCannotHold) {
  EXPECT_EQ(HeadersOf(grpc::Status::OK), (OwnedHeaders{{"grpc-status", "0"}}));
  EXPECT_EQ(HeadersOf({grpc::StatusCode::ABORTED, " 5% of\n\xc3\xa9 ", "abcd"}),
            (OwnedHeaders{{"grpc-status", "10"},
                          {"grpc-message", "%205%25 of%0A%C3%A9%20"},
                          {"grpc-status-details-bin", "YWJjZA"}}));
}

TEST(StatusHeadersTest, EveryByteComesBack) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  const grpc::Status status = Parsed(HeadersOf({grpc::StatusCode::NOT_FOUND, bytes, bytes}));
  EXPECT_EQ(status.error_code(), grpc::StatusCode::NOT_FOUND);
  EXPECT_EQ(status.error_message(), bytes);
  EXPECT_EQ(status.error_details(), bytes);
}

TEST(StatusHeadersTest, TheHttpStatusCountsOnlyWithoutOneOfGrpc) {
  using Code = grpc::StatusCode;
  for (const auto& [http, code] :
       std::vector<std::pair<std::string, Code>>{{"200", Code::UNKNOWN},
                                                 {"400", Code::INTERNAL},
                                                 {"401", Code::UNAUTHENTICATED},
                                                 {"403", Code::PERMISSION_DENIED},
                                                 {"404", Code::UNIMPLEMENTED},
                                                 {"429", Code::UNAVAILABLE},
                                                 {"500", Code::UNKNOWN},
                                                 {"502", Code::UNAVAILABLE},
                                                 {"503", Code::UNAVAILABLE},
                                                 {"504", Code::UNAVAILABLE}}) {
    EXPECT_EQ(Parsed({{":status", http}}).error_code(), code) << http;
    EXPECT_EQ(Parsed({{":status", http}, {"grpc-status", "10"}}).error_code(), Code::ABORTED);
  }
}

TEST(StatusHeadersTest, MakesTheBestOfOddHeaders) {
  for (const char* code : {"17", "-1", "", "x"}) {
    EXPECT_EQ(Parsed({{"grpc-status", code}}).error_code(), grpc::StatusCode::UNKNOWN);
  }
  const grpc::Status status = Parsed(
      {{"grpc-status", "3"}, {"grpc-message", "%zz%41%4"}, {"grpc-status-details-bin", "YQ"}});
  EXPECT_EQ(status.error_message(), "%zzA%4");
  EXPECT_EQ(status.error_details(), "a");
}

TEST(TimeoutHeaderTest, ReadsEachUnit) {
  EXPECT_EQ(ParseTimeout("2H").value(), absl::Hours(2));
  EXPECT_EQ(ParseTimeout("2M").value(), absl::Minutes(2));
  EXPECT_EQ(ParseTimeout("2S").value(), absl::Seconds(2));
  EXPECT_EQ(ParseTimeout("500m").value(), absl::Milliseconds(500));
  EXPECT_EQ(ParseTimeout("02u").value(), absl::Microseconds(2));
  EXPECT_EQ(ParseTimeout("99999999n").value(), absl::Nanoseconds(99'999'999));
}

TEST(TimeoutHeaderTest, RefusesAnythingElse) {
  for (const char* value : {"", "S", "5", "5s", "-5S", "+5S", "1.5S", "99999999999999999999H"}) {
    EXPECT_ERROR(ParseTimeout(value), kInternal, "grpc-timeout: want digits");
  }
}

TEST(TimeoutHeaderTest, WritesAPositiveNumberOfEightDigitsAtMostAndNeverRoundsDown) {
  EXPECT_EQ(FormatTimeout(absl::Seconds(-1)), "1n");
  EXPECT_EQ(FormatTimeout(absl::Nanoseconds(99'999'999)), "99999999n");
  EXPECT_EQ(FormatTimeout(absl::Nanoseconds(100'000'001)), "100001u");
  EXPECT_EQ(FormatTimeout(absl::Hours(48)), "172800S");
  EXPECT_EQ(FormatTimeout(absl::Hours(1'000'000'000)), "99999999H");
}

}  // namespace
}  // namespace tensord
