#include "tensord/lib/executor/run_probe.h"

#include <atomic>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/executor/executor_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

// Waits until the tester's only run is idle with this many nodes.
RunSnapshot AwaitBusyNodes(ExecutorTester& tester, size_t count) {
  while (true) {
    const std::vector<RunSnapshot> runs = RunProbe::Inspect(tester.pool());
    if (runs.size() == 1 && runs[0].num_busy_nodes == count) return runs[0];
    std::this_thread::yield();
  }
}

TEST(RunProbeTest, NamesBlockedNodesBeforeAwaitedTensorsUntilTheRunEnds) {
  ExecutorTester tester;
  ASSERT_OK_AND_ASSIGN(const auto executor, tester.Create(R"(
    x = Feed()
    y = Feed()
    stuck = Hang(y)
  )"));
  TestStep step;
  step.options.id = 7;
  step.Start(*executor, {{"y", 1}});
  const RunSnapshot run = AwaitBusyNodes(tester, 2);
  EXPECT_EQ(run.step, 7);
  EXPECT_EQ(run.busy_nodes[0].name, "stuck");
  EXPECT_EQ(run.busy_nodes[0].op, "Hang");
  EXPECT_EQ(run.busy_nodes[0].state, BusyNode::State::kBlocked);
  EXPECT_EQ(run.busy_nodes[1].subject, "x");
  EXPECT_TRUE(RunProbe::Inspect(ExecutorTester().pool()).empty());

  step.rendezvous.Put("x", Tensor::Scalar<int32_t>(1));
  EXPECT_EQ(AwaitBusyNodes(tester, 1).busy_nodes[0].name, "stuck");
  step.options.cancellation.Cancel(Cancelled("enough"));
  EXPECT_ERROR(step.Wait(), kCancelled, "enough");
  EXPECT_TRUE(RunProbe::Inspect(tester.pool()).empty());
}

TEST(RunProbeTest, MayLookWhileRunsAndPlansComeAndGo) {
  ExecutorTester tester;
  std::atomic<bool> is_over = false;
  std::thread onlooker([&] {
    while (!is_over) {
      EXPECT_LE(RunProbe::Inspect(tester.pool()).size(), 1);
      std::this_thread::yield();
    }
  });
  for (int i = 0; i < 50; ++i) {
    const auto values = tester.Run("x = Feed()\n y = AddV2(x, x)\n out = Fetch(y)", {{"x", i}});
    EXPECT_EQ(values.value_or(ExecutorTester::Values())["out"], 2 * i);
  }
  is_over = true;
  onlooker.join();
}

}  // namespace
}  // namespace tensord
