// Test assertions on absl::Status and absl::StatusOr.
#ifndef TENSORD_PLATFORM_STATUS_TESTING_H_
#define TENSORD_PLATFORM_STATUS_TESTING_H_

#include <string_view>

#include "gtest/gtest.h"
#include "tensord/platform/status.h"

#define EXPECT_OK(...) EXPECT_EQ(::tensord::StatusOf(__VA_ARGS__), absl::OkStatus())
#define ASSERT_OK(...) ASSERT_EQ(::tensord::StatusOf(__VA_ARGS__), absl::OkStatus())

// EXPECT_ERROR(Parse("?"), kInvalidArgument, "part of the message")
#define EXPECT_ERROR(result, code, text) \
  EXPECT_TRUE(::tensord::IsError(::tensord::StatusOf(result), absl::StatusCode::code, text))

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TENSORD_ASSERT_OK_AND_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                            \
  ASSERT_OK(result);                                      \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSERT_OK_AND_ASSIGN(target, ...) \
  TENSORD_ASSERT_OK_AND_ASSIGN(TENSORD_JOIN(tensord_result_, __LINE__), target, __VA_ARGS__)

namespace tensord {

inline absl::Status StatusOf(absl::Status status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

inline testing::AssertionResult IsError(const absl::Status& status, absl::StatusCode code,
                                        std::string_view text) {
  if (status.code() == code && status.message().find(text) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "want " << code << " with '" << text.substr(0, 500)
                                     << "', got " << status.ToString().substr(0, 2000);
}

}  // namespace tensord

#endif  // TENSORD_PLATFORM_STATUS_TESTING_H_
