#include "tensord/runtime/step/run_many_graphs.h"

#include <string>
#include <vector>

#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

class RunManyGraphsTest : public testing::Test {
 protected:
  void Start(absl::Duration log_period = absl::Hours(1)) {
    for (const ClusterTask& task : tasks_) calls_.push_back({&task});
    cluster_.env.stuck_step_log_period = log_period;
    RunManyGraphs(cluster_.env, absl::MakeSpan(calls_), std::move(options_), outcome_.callback());
  }

  FakeCluster cluster_;
  const ClusterTask tasks_[2] = {{kPsTask, cluster_.ps},
                                 {kLocalTask, cluster_.workers->Find(kLocalTask).value()}};
  std::vector<GraphCall> calls_;
  const Cancellation cancellation_;
  FanOutOptions options_{cancellation_};
  Later<> outcome_;
};

TEST_F(RunManyGraphsTest, ARootErrorInABodyCancelsTheOthersAndNamesItsTask) {
  cluster_.ps->on.RunGraph.Blocks();
  cluster_.local.on.RunGraph.Gives(FromText<tensorflow::RunGraphResponse>(
      "status_code: OUT_OF_RANGE status_error_message: 'root'"));
  Start();
  EXPECT_EQ(outcome_.get(), OutOfRange("From ", kLocalTask, ":\nroot"));
}

TEST_F(RunManyGraphsTest, ADerivedErrorCancelsNothingAndYieldsToALaterRoot) {
  cluster_.ps->on.RunGraph.Blocks();
  cluster_.local.on.RunGraph.Gives(AsDerived(Aborted("derived")));
  Start();
  EXPECT_FALSE(outcome_.ready());
  cluster_.ps->on.RunGraph.Release(Internal("root"));
  EXPECT_EQ(outcome_.get(), Internal("From ", kPsTask, ":\nroot"));
}

TEST_F(RunManyGraphsTest, ADerivedErrorIsReportedIfNothingElseIs) {
  cluster_.local.on.RunGraph.Gives(AsDerived(Aborted("derived")));
  Start();
  EXPECT_ERROR(outcome_.get(), kAborted, "derived");
}

TEST_F(RunManyGraphsTest, ADerivedErrorCancelsTheOthersOnRequest) {
  options_.cancel_on_derived_status = true;
  cluster_.ps->on.RunGraph.Blocks();
  cluster_.local.on.RunGraph.Gives(AsDerived(Aborted("derived")));
  Start();
  EXPECT_ERROR(outcome_.get(), kAborted, "derived");
  EXPECT_TRUE(IsDerived(outcome_.get()));
}

TEST_F(RunManyGraphsTest, ACancelledStepGivesTheReasonAlone) {
  cluster_.ps->on.RunGraph.Blocks();
  Start();
  cancellation_.Cancel(DeadlineExceeded("late"));
  EXPECT_EQ(outcome_.get(), DeadlineExceeded("late"));
}

TEST_F(RunManyGraphsTest, ALocalPartitionsErrorCancelsTheCallsAndStaysAsItIs) {
  cluster_.ps->on.RunGraph.Blocks();
  options_.local = [](const Cancellation& /*stop*/, Done done) { done(OutOfRange("root")); };
  Start();
  EXPECT_EQ(outcome_.get(), OutOfRange("root"));
}

TEST_F(RunManyGraphsTest, ACallsErrorCancelsTheLocalPartition) {
  cluster_.ps->on.RunGraph.Gives(Internal("root"));
  options_.local = [](const Cancellation& stop, Done done) {
    EXPECT_TRUE(IsDerived(stop.status()));
    done(stop.status());
  };
  Start();
  EXPECT_EQ(outcome_.get(), Internal("From ", kPsTask, ":\nroot"));
}

TEST_F(RunManyGraphsTest, AFailedStepThatStillWaitsLogsForWhom) {
  struct Sink : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      if (absl::StartsWith(entry.text_message(), "- No response") && !std::exchange(seen, true)) {
        line.callback()(std::string(entry.text_message()));
      }
    }
    bool seen = false;
    Later<std::string> line;
  } sink;
  absl::AddLogSink(&sink);
  cluster_.ps->on.RunGraph.Blocks();
  cluster_.local.on.RunGraph.Gives(AsDerived(Aborted("derived")));
  Start(absl::Milliseconds(5));
  EXPECT_EQ(sink.line.get(), "- No response from RunGraph call to worker: " + kPsTask);
  cancellation_.Cancel(Cancelled("enough"));
  EXPECT_ERROR(outcome_.get(), kCancelled, "enough");
  cluster_.timer.Stop();
  absl::RemoveLogSink(&sink);
}

}  // namespace
}  // namespace tensord
