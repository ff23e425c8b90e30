#include "tensord/runtime/master/step_recording.h"

#include <cstdint>
#include <memory>
#include <string_view>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_session.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

class StepRecordingTest : public FakeSessionTest {
 protected:
  StepRecording Record(std::string_view options, int64_t run_number = 1) {
    return {*graph_, session_->work.Enter(), 5, run_number, FromText<tf::RunOptions>(options)};
  }
  // Each of the two tasks gives `answer`.
  static tf::RunMetadata Complete(StepRecording recording, std::string_view answer) {
    Later<> started;
    recording.Start(started.callback());
    EXPECT_OK(started.get());
    for (int task = 0; task < 2; ++task) {
      auto response = FromText<tf::RunGraphResponse>(answer);
      recording.Take(response);
    }
    LaterOr<tf::RunMetadata> metadata;
    recording.Finish(metadata.callback());
    return metadata.get().value();
  }

  const std::shared_ptr<const ClientGraph> graph_ = Build({{{}, {"forth"}}}).value();
};

TEST_F(StepRecordingTest, AFullTraceHasTheTransfersOfItsOwnStep) {
  EXPECT_FALSE(Record("trace_level: SOFTWARE_TRACE").active());
  cluster_.local.on.Logging.Gives(Unavailable("ignored"));
  ps_.Logging.Gives(FromText<tf::LoggingResponse>(R"(
      step { step_id: 5 step_stats { dev_stats { device: 'd' node_stats { node_name: 'ours' } } } }
      step { step_id: 6 step_stats { dev_stats { device: 'other' } } })"));
  const tf::RunMetadata metadata = Complete(
      Record("trace_level: FULL_TRACE"), "step_stats { dev_stats { device: 'd' node_stats {} } }");
  ASSERT_EQ(metadata.step_stats().dev_stats_size(), 1);
  ASSERT_EQ(metadata.step_stats().dev_stats(0).node_stats_size(), 3);
  EXPECT_EQ(metadata.step_stats().dev_stats(0).node_stats(2).node_name(), "ours");
}

TEST_F(StepRecordingTest, AFailedStepStillTurnsTheLogsOff) {
  Record("trace_level: FULL_TRACE").Start(Later<>().callback());
  const auto requests = ps_.Logging.requests();
  ASSERT_EQ(requests.size(), 2);
  EXPECT_TRUE(requests[0].enable_rpc_logging() && requests[1].disable_rpc_logging());
}

TEST_F(StepRecordingTest, CostModelsComeOnScheduleWithOneNumbering) {
  session_->config =
      FromText<tf::ConfigProto>("graph_options { build_cost_model: 3 build_cost_model_after: 4 }");
  for (int run = 1; run < 9; ++run) EXPECT_EQ(Record("", run).active(), run % 3 == 1) << run;
  const tf::CostGraphDef costs =
      Complete(Record(""), "cost_graph { node { id: 0 } node { id: 1 control_input: 0 } }")
          .cost_graph();
  ASSERT_EQ(costs.node_size(), 4);
  EXPECT_EQ(costs.node(3).id(), 3);
  EXPECT_EQ(costs.node(3).control_input(0), 2);
}

}  // namespace
}  // namespace tensord
