#include "tensord/runtime/worker/graph_run.h"

#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_worker_session.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

class GraphRunTest : public FakeWorkerSessionTest {
 protected:
  Later<> Serve(const Edge& in, std::string_view fields, const std::string& fetch_key) {
    request_.mutable_fields() = FromText<tf::RunGraphRequest>(fields);
    request_.mutable_fields().add_recv_key(fetch_key);
    Later<> status;
    NewRun(in, request_.fields())->Serve({}, request_, response_, status.callback());
    return status;
  }

  const Edge from_ps_{kPsTask + kCpu, FakeWorker::kIncarnation, kLocalTask + kCpu, "in"};
  InMemoryMessage<tf::RunGraphRequest> request_;
  InMemoryMessage<tf::RunGraphResponse> response_;
};

TEST_F(GraphRunTest, RecordsOnlyWhatItIsAskedFor) {
  ASSERT_OK(request_.AddTensor(feed_.Key(), Tensor::Scalar(3.0F)));
  ASSERT_OK(
      Serve(feed_, "exec_opts { record_costs: true record_partition_graphs: true }", fetch_.Key())
          .get());
  EXPECT_EQ(response_.tensor(0)->scalar<float>(), 3);
  EXPECT_EQ(response_.fields().cost_graph().node_size(), 2);
  EXPECT_EQ(response_.fields().partition_graph_size(), 1);
  EXPECT_FALSE(response_.fields().has_step_stats());
  EXPECT_FALSE(response_.fields().tensord_cleaned_up());
}

TEST_F(GraphRunTest, ADeadTensorCannotBeFetched) {
  cluster_.ps->on.RecvTensor.Gives(ReceivedTensor());
  EXPECT_ERROR(Serve(from_ps_, "", fetch_.Key()).get(), kInvalidArgument, "was not valid.");
}

TEST_F(GraphRunTest, EndsWhenItsSessionCloses) {
  cluster_.ps->on.RecvTensor.Blocks();
  const Later<> status = Serve(from_ps_, "", fetch_.Key());
  session_->Close(Aborted("deleted"));
  EXPECT_ERROR(status.get(), kAborted, "deleted");
  EXPECT_EQ(steps_.num_steps(), 0);
}

}  // namespace
}  // namespace tensord
