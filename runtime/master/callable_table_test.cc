#include "tensord/runtime/master/callable_table.h"

#include <cstdint>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_session.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

class CallableTableTest : public FakeSessionTest {
 protected:
  absl::StatusOr<int64_t> Make(std::string_view callable, const CallOptions& options = {}) {
    LaterOr<tf::MakeCallableResponse> made;
    table_.Make(options, FromText<tf::CallableOptions>(callable), made.callback());
    RETURN_IF_ERROR(made.get().status());
    return made.get()->handle();
  }
  absl::StatusOr<StepOutputs> Run(int64_t handle, int num_feeds = 1) {
    LaterOr<StepOutputs> outputs;
    table_.Run({}, handle, std::vector<Tensor>(num_feeds, Tensor::Scalar(1.0F)),
               outputs.callback());
    return outputs.get();
  }

  CallableTable table_{session_};
};

TEST_F(CallableTableTest, FeedsAndFetchesArePositional) {
  const int64_t handle = Make("feed: 'x' fetch: ['y', 'y:0']").value();
  EXPECT_EQ(Run(handle).value().fetches.at(1).scalar<float>(), 42);
  EXPECT_ERROR(Run(handle, 0), kInvalidArgument, "takes 1 feeds, but was given 0");
}

TEST_F(CallableTableTest, TellsAReleasedHandleFromAnUnknownOne) {
  const int64_t handle = Make("feed: 'x' fetch: 'y'").value();
  for (int i = 0; i < 2; ++i) table_.Release(handle);
  EXPECT_EQ(ps_.DeregisterGraph.requests(1).size(), 1);
  EXPECT_ERROR(Run(handle), kInvalidArgument, "after handle was released");
  EXPECT_ERROR(Run(handle + 1), kInvalidArgument, "No such callable handle");
}

TEST_F(CallableTableTest, ACallableHasItsOwnTimeout) {
  ps_.RunGraph.Blocks();
  EXPECT_ERROR(Run(Make("feed: 'x' fetch: 'y' run_options { timeout_in_ms: 1 }").value()),
               kDeadlineExceeded, "after 1 ms");
}

TEST_F(CallableTableTest, KeepsNothingForAClientThatHasLeft) {
  const CallOptions options;
  options.cancellation.Cancel(Cancelled("left"));
  EXPECT_ERROR(Make("feed: 'x' fetch: 'y'", options), kCancelled, "left");
  EXPECT_EQ(ps_.DeregisterGraph.requests(1).size(), 1);
}

}  // namespace
}  // namespace tensord
