#include "tensord/runtime/worker/partial_run_mgr.h"

#include <memory>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_worker_session.h"

namespace tensord {
namespace {

using PartialRunMgrTest = FakeWorkerSessionTest;

TEST_F(PartialRunMgrTest, KeepsARunUntilItsStepIsCleanedUpOrFails) {
  PartialRunMgr runs;
  const auto join = [&] { return std::weak_ptr(runs.Join(5, [&] { return NewRun(feed_); }).run); };
  const auto first = join();
  EXPECT_EQ(join().lock(), first.lock());
  steps_.Cleanup(5);
  EXPECT_TRUE(first.expired());

  const auto second = join();
  ASSERT_FALSE(second.expired());
  second.lock()->cancellation().Cancel(Internal("broken"));
  EXPECT_TRUE(second.expired());
  EXPECT_TRUE(join().expired());  // A later call finds the step failed, and leaves nothing.
}

TEST_F(PartialRunMgrTest, ABadKeyInTheLastPartFailsTheStepInsteadOfWaiting) {
  InMemoryMessage<tensorflow::RunGraphRequest> request;
  InMemoryMessage<tensorflow::RunGraphResponse> response;
  request.mutable_fields() = FromText<tensorflow::RunGraphRequest>(
      "is_partial: true is_last_partial_run: true recv_key: '?'");
  Later<> status;
  PartialRunMgr::Joined{NewRun(feed_), /*is_first=*/true}.Serve({}, request, response,
                                                                status.callback());
  EXPECT_ERROR(status.get(), kInvalidArgument, "rendezvous key");
}

}  // namespace
}  // namespace tensord
