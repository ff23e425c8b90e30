#include "tensord/runtime/master_session.h"

#include <deque>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

class MasterSessionTest : public testing::Test {
 protected:
  struct Step {
    InMemoryMessage<tf::RunStepRequest> request;
    InMemoryMessage<tf::RunStepResponse> response;
    Later<> status;
  };

  void Open(std::string_view config = "") {
    auto core = std::make_shared<SessionCore>(cluster_.env, options_, sequences_);
    core->handle = "handle";
    core->config = FromText<tf::ConfigProto>(config);
    core->workers = cluster_.workers;
    LaterOr<std::vector<ClusterTask>> tasks;
    FindDevices({cluster_.workers}, cluster_.timer, tasks.callback());
    core->tasks = tasks.get().value();
    LaterOr<std::shared_ptr<MasterSession>> session;
    MasterSession::Open(core, FromText<tf::GraphDef>(ClientGraphText()), {}, session.callback());
    session_ = session.get().value();
  }
  void Close() {
    Later<> closed;
    session_->Close(Cancelled("closed"), closed.callback());
    EXPECT_OK(closed.get());
  }
  void TearDown() override { Close(); }

  Step& Start(std::string_view request, const std::vector<std::string>& feeds = {"x"}) {
    Step& step = steps_.emplace_back();
    step.request.mutable_fields() = FromText<tf::RunStepRequest>(request);
    for (const std::string& feed : feeds)
      EXPECT_OK(step.request.AddTensor(feed, Tensor::Scalar(1.0F)));
    session_->RunStep({}, step.request, step.response, step.status.callback());
    return step;
  }
  absl::Status Run(std::string_view request, const std::vector<std::string>& feeds = {"x"}) {
    return Start(request, feeds).status.get();
  }
  std::string SetUpPartialRun() {
    LaterOr<tf::PartialRunSetupResponse> setup;
    session_->PartialRunSetup(
        {}, FromText<tf::PartialRunSetupRequest>("feed: ['x', 'late'] fetch: ['y', 'z']"),
        setup.callback());
    return "partial_run_handle: '" + setup.get().value().partial_run_handle() + "' ";
  }

  std::deque<Step> steps_;
  MasterOptions options_;
  StepSequences sequences_;
  FakeCluster cluster_;
  decltype(FakeWorker::on)& ps_ = cluster_.ps->on;
  std::shared_ptr<MasterSession> session_;
};

TEST_F(MasterSessionTest, RegistersOnceWhateverTheOrderAndCleansUpEveryStep) {
  Open();
  Step& step = Start("fetch: ['z', 'y', 'z', 'y:0']", {"x", "late"});
  ASSERT_OK(step.status.get());
  ASSERT_EQ(step.response.num_tensors(), 3);
  EXPECT_EQ(step.response.tensor_name(1), "y:0");
  EXPECT_EQ(step.response.tensor(1)->scalar<float>(), 42);
  ASSERT_OK(Run("fetch: ['y:0', 'y', 'z']", {"late", "x"}));
  EXPECT_EQ(ps_.RegisterGraph.requests().size(), 1);
  const auto runs = ps_.RunGraph.requests();
  EXPECT_NE(runs[0].step_id(), runs[1].step_id());
  EXPECT_EQ(ps_.CleanupGraph.requests(2)[1].step_id(), runs[1].step_id());
  EXPECT_FALSE(runs[0].tensord_may_clean_up());
}

TEST_F(MasterSessionTest, DeregistersWhatTheCacheEvictsAndReleasedCallables) {
  options_.max_cached_graphs = 1;
  Open();
  ASSERT_OK(Run("fetch: 'y'"));
  ASSERT_OK(Run("target: 'y'"));
  EXPECT_EQ(ps_.DeregisterGraph.requests(1)[0].graph_handle(),
            ps_.RunGraph.requests()[0].graph_handle());

  LaterOr<tf::MakeCallableResponse> made;
  session_->callables().Make({}, FromText<tf::CallableOptions>("feed: 'x' fetch: 'y'"),
                             made.callback());
  session_->callables().Release(made.get().value().handle());
  EXPECT_EQ(ps_.DeregisterGraph.requests(2).size(), 2);
}

TEST_F(MasterSessionTest, ChecksWhatAWorkerReturns) {
  Open();
  ps_.RunGraph.Gives(tf::RunGraphResponse());
  EXPECT_ERROR(Run("fetch: 'y'"), kInternal, "Worker did not return a value for fetch: y");
  ps_.RunGraph.Gives(
      FromText<tf::RunGraphResponse>("recv { name: 'odd' tensor { dtype: DT_FLOAT } }"));
  EXPECT_ERROR(Run("fetch: 'y'"), kInternal, "Unexpected fetch key: odd");
}

TEST_F(MasterSessionTest, TimesOutByTheStepsOptionsOrElseTheSessions) {
  Open("operation_timeout_in_ms: 2");
  ps_.RunGraph.Blocks();
  EXPECT_ERROR(Run("fetch: 'y'"), kDeadlineExceeded, "after 2 ms");
  EXPECT_ERROR(Run("fetch: 'y' options { timeout_in_ms: 3 }"), kDeadlineExceeded, "after 3 ms");
}

TEST_F(MasterSessionTest, CloseEndsStepsAndCleansUpBeforeItDeletesTheWorkerSessions) {
  Open();
  ASSERT_OK(Run(SetUpPartialRun() + "fetch: 'y'"));
  ps_.RunGraph.Blocks();
  Step& blocked = Start("fetch: 'y'");
  ps_.RunGraph.requests(2);
  ps_.DeleteWorkerSession.Does([&](const auto& /*options*/, const auto& /*request*/, auto done) {
    EXPECT_EQ(ps_.CleanupGraph.requests().size(), 2);
    done(Internal("only logged"));
  });
  Close();
  EXPECT_EQ(blocked.status.get(), Cancelled("closed"));
  EXPECT_ERROR(Run("fetch: 'y'"), kFailedPrecondition, "Session is closed.");
}

TEST_F(MasterSessionTest, APartialRunIsOneStepThatSurvivesARefusedRequest) {
  Open();
  const std::string part = SetUpPartialRun();
  EXPECT_ERROR(Run(part + "fetch: 'z'"), kInvalidArgument, "Fetch late can't be computed");
  ASSERT_OK(Run(part + "fetch: 'y'"));
  EXPECT_ERROR(Run(part), kInvalidArgument, "The feed x has already been fed.");
  ASSERT_OK(Run(part + "fetch: 'z'", {"late"}));
  EXPECT_ERROR(Run(part, {}), kInvalidArgument, "Must run PartialRunSetup");
  const auto runs = ps_.RunGraph.requests();
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[0].step_id(), runs[1].step_id());
  EXPECT_FALSE(runs[0].is_last_partial_run());
  EXPECT_TRUE(runs[1].is_last_partial_run());
}

TEST_F(MasterSessionTest, AFailedCollectiveStepIsTriedAgainUnderItsId) {
  Open();
  sequences_.Peek(3, 100);
  const std::string keyed = "target: 'y' options { experimental { collective_graph_key: 3 } }";
  ps_.RunGraph.Gives(Internal("broken"));
  EXPECT_ERROR(Run(keyed), kInternal, "broken");
  ps_.RunGraph.Gives(tf::RunGraphResponse());
  for (int i = 0; i < 2; ++i) EXPECT_OK(Run(keyed));
  std::vector<StepId> ids;
  for (const auto& run : ps_.RunGraph.requests()) ids.push_back(run.step_id());
  EXPECT_EQ(ids, (std::vector<StepId>{100, 100, 101}));
}

// Profiles second steps, and writes down what it is told.
struct Recorder : StatsPublisher, ProfileHandler {
  explicit Recorder(std::vector<std::string>& events) : events(events) {}
  void PublishGraph(const StepGraph& /*graph*/) override { events.emplace_back("graph"); }
  std::unique_ptr<ProfileHandler> HandlerFor(StepId /*step*/, int64_t run_number,
                                             const tf::RunOptions& /*options*/) override {
    return run_number == 2 ? std::make_unique<Recorder>(events) : nullptr;
  }
  void PublishStats(const tf::StepStats& /*stats*/) override { events.emplace_back("stats"); }
  bool WantsTransfers() const override { return true; }
  void RecordOp(const Op& op) override {
    events.push_back(absl::StrCat(op.type, ": ", op.label.substr(0, op.label.find('('))));
  }
  void RecordTransfer(std::string_view device, const tf::NodeExecStats& /*stats*/) override {
    events.push_back(absl::StrCat("transfer to ", device));
  }
  void StepDone(absl::Time /*start*/, absl::Time /*end*/) override { events.emplace_back("done"); }

  std::vector<std::string>& events;
};

TEST_F(MasterSessionTest, APublisherProfilesStepsWithoutTheClientSeeingIt) {
  std::vector<std::string> events;
  options_.new_stats_publisher = [&](const auto& /*signature*/) {
    return std::make_unique<Recorder>(events);
  };
  Open();
  ps_.RunGraph.Gives(FromText<tf::RunGraphResponse>(R"(step_stats { dev_stats { device: 'd'
      node_stats { node_name: 'RecvTensor' }
      node_stats { node_name: 'y' output { tensor_description {
        allocation_description { requested_bytes: 1048576 } } } } } })"));
  ASSERT_OK(Run("target: 'y'"));
  Step& profiled = Start("target: 'y'");
  ASSERT_OK(profiled.status.get());
  EXPECT_EQ(events, (std::vector<std::string>{"graph", "Neg: [1.0MB] y = Neg", "transfer to d",
                                              "done", "stats"}));
  EXPECT_FALSE(profiled.response.fields().metadata().has_step_stats());
  EXPECT_FALSE(ps_.RunGraph.requests()[0].exec_opts().record_timeline());
  EXPECT_TRUE(ps_.RunGraph.requests()[1].exec_opts().record_timeline());
  EXPECT_EQ(ps_.Logging.requests(3).size(), 3);
}

}  // namespace
}  // namespace tensord
