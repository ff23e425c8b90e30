#include "tensord/runtime/master/master_step.h"

#include <memory>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_session.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

class MasterStepTest : public FakeSessionTest {
 protected:
  LaterOr<StepOutputs> Start(std::shared_ptr<const ClientGraph> graph) {
    LaterOr<StepOutputs> outputs;
    RunMasterStep(std::move(graph), *session_->BeginCall({}, {}).value(), run_options_,
                  {Tensor::Scalar(1.0F)}, outputs.callback());
    return outputs;
  }
  std::shared_ptr<const ClientGraph> KeyedGraph() {
    sequences_.Peek(3, 100);
    return Build({{{"x"}, {}, {"y"}}, {}, 3}).value();
  }

  const tf::RunOptions run_options_;
};

TEST_F(MasterStepTest, SendsFeedsGivesFetchesAndDoesNotWaitForItsCleanup) {
  ps_.CleanupGraph.Blocks();
  const auto outputs = Start(Build({{{"x"}, {"y"}}}).value());
  EXPECT_EQ(outputs.get().value().fetches.at(0).scalar<float>(), 42);
  const tf::RunGraphRequest run = ps_.RunGraph.requests().at(0);
  EXPECT_EQ(run.send_size(), 1);
  EXPECT_TRUE(run.store_errors_in_response_body());
  EXPECT_EQ(ps_.CleanupGraph.requests().at(0).step_id(), run.step_id());
  ps_.CleanupGraph.Release(Internal("only logged"));
}

TEST_F(MasterStepTest, ATaskThatCleanedUpByItselfGetsNoCall) {
  TakeTasksForTensord();
  ps_.RunGraph.Gives(FromText<tf::RunGraphResponse>("tensord_cleaned_up: true"));
  EXPECT_OK(Start(Build({{{"x"}, {}, {"y"}}}).value()).get());
  EXPECT_TRUE(ps_.RunGraph.requests().at(0).tensord_may_clean_up());
  EXPECT_TRUE(ps_.CleanupGraph.requests().empty());
}

TEST_F(MasterStepTest, AmongTensordTasksARetryKeepsItsPlaceButNotItsId) {
  TakeTasksForTensord();
  const auto graph = KeyedGraph();
  ps_.CleanupGraph.Blocks();
  ps_.RunGraph.Gives(Internal("broken"));
  EXPECT_ERROR(Start(graph).get(), kInternal, "broken");
  ps_.RunGraph.Gives(tf::RunGraphResponse());
  for (int i = 0; i < 2; ++i) EXPECT_OK(Start(graph).get());
  ps_.CleanupGraph.Release(Internal("only logged"));

  const auto runs = ps_.RunGraph.requests();
  EXPECT_NE(runs.at(0).step_id(), runs.at(1).step_id());
  EXPECT_NE(runs[0].tensord_attempt().id(), runs[1].tensord_attempt().id());
  EXPECT_EQ(runs[0].tensord_attempt().graph(), runs[1].tensord_attempt().graph());
  std::vector<StepId> places;
  places.reserve(runs.size());
  for (const auto& run : runs) places.push_back(run.tensord_attempt().sequence_step());
  EXPECT_EQ(places, (std::vector<StepId>{100, 100, 101}));
}

TEST_F(MasterStepTest, WithAStockTaskAFailedStepsIdIsFreeOnlyAfterItsCleanup) {
  const auto graph = KeyedGraph();
  ps_.CleanupGraph.Blocks();
  ps_.RunGraph.Gives(Internal("broken"));
  const auto failed = Start(graph);
  EXPECT_FALSE(failed.ready());
  Start(graph);
  ps_.CleanupGraph.Release(Internal("only logged"));
  EXPECT_ERROR(failed.get(), kInternal, "broken");
  Start(graph);
  std::vector<StepId> ids;
  for (const auto& run : ps_.RunGraph.requests()) {
    ids.push_back(run.step_id());
    EXPECT_FALSE(run.has_tensord_attempt());
  }
  EXPECT_EQ(ids, (std::vector<StepId>{100, 101, 100}));
}

}  // namespace
}  // namespace tensord
