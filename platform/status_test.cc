#include "tensord/platform/status.h"

#include <memory>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

absl::StatusOr<int> Unbox(const absl::Status& first, absl::StatusOr<std::unique_ptr<int>> second) {
  RETURN_IF_ERROR(first);
  ASSIGN_OR_RETURN(const std::unique_ptr<int> box, std::move(second));
  return *box;
}

TEST(StatusTest, MacrosReturnTheFirstError) {
  EXPECT_EQ(Unbox(absl::OkStatus(), std::make_unique<int>(7)).value(), 7);
  EXPECT_ERROR(Unbox(NotFound("part ", 1), Aborted("part ", 2)), kNotFound, "part 1");
  EXPECT_ERROR(Unbox(absl::OkStatus(), Aborted("part ", 2)), kAborted, "part 2");
}

TEST(StatusTest, AddedTextKeepsTheCodeAndPayloads) {
  const absl::Status status =
      AtNode(WithPrefix("a", WithSuffix(AsDerived(Aborted("b")), "c")), "n");
  EXPECT_EQ(status.code(), absl::StatusCode::kAborted);
  EXPECT_EQ(status.message(), "abc\n\t [[{{node n}}]]");
  EXPECT_TRUE(IsDerived(status));
}

TEST(StatusTest, OkStaysOk) {
  EXPECT_OK(AsDerived(AtNode(WithPrefix("a", WithSuffix(absl::OkStatus(), "c")), "n")));
}

TEST(StatusTest, APossibleRestartIsMarkedButNotDerived) {
  const absl::Status status = AsPossiblyRestarted(Aborted("gone"));
  EXPECT_TRUE(status.GetPayload(
      "type.googleapis.com/tensorflow.distributed_runtime.WorkerPossiblyRestarted"));
  EXPECT_FALSE(IsDerived(status));
}

}  // namespace
}  // namespace tensord
