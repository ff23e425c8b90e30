#include "tensord/lib/executor/executor.h"

#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "tensord/lib/executor/executor_testing.h"
#include "tensord/lib/framework/variable_writer.h"
#include "tensord/platform/hash.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/scratch_scope_testing.h"
#include "tensord/platform/status_testing.h"
#include "tensord/platform/task_limits.h"
#include "tensord/protobuf/step_stats.pb.h"

namespace tensord {
namespace {

using Values = ExecutorTester::Values;
constexpr int kDead = TestRendezvous::kDead;

// Counts from `start` up to `limit` in the frame `name`. The body sees `<name>/next`, and the
// result is `<name>/exit`.
std::string Loop(std::string_view name, std::string_view start, std::string_view limit,
                 int parallel_iterations = 10) {
  return absl::Substitute(R"(
    $0/unit = Int(^$1) value=1
    $0/start = Enter($1) frame_name='$0' parallel_iterations=$3
    $0/limit = Enter($2) frame_name='$0' parallel_iterations=$3 is_constant=true
    $0/one = Enter($0/unit) frame_name='$0' parallel_iterations=$3 is_constant=true
    $0/i = Merge($0/start, $0/back)
    $0/less = Less($0/i, $0/limit)
    $0/cond = LoopCond($0/less)
    $0/switch = Switch($0/i, $0/cond)
    $0/next = AddV2($0/switch:1, $0/one)
    $0/back = NextIteration($0/next)
    $0/exit = Exit($0/switch)
  )",
                          name, start, limit, parallel_iterations);
}

std::string Key(std::string_view name, uint64_t frame, int iteration) {
  return absl::StrCat(name, " ", frame, ":", iteration);
}

constexpr char kBranch[] = R"(
  x = Feed()
  five = Int() value=5
  small = Less(x, five)
  switch = Switch(x, small)
  if_large = Identity(switch)
  if_small = AddV2(switch:1, five)
)";

class ExecutorTest : public testing::Test {
 protected:
  void ExpectValues(const std::string& graph, const Values& feeds, const Values& expected) {
    ASSERT_OK_AND_ASSIGN(const Values values, tester_.Run(graph, feeds));
    EXPECT_EQ(values, expected);
  }

  ExecutorTester tester_;
};

TEST_F(ExecutorTest, RunsNodesInDependencyOrderAcrossDevices) {
  ExpectValues(R"(
    y = Fetch(sum, ^after)
    sum = AddV2(twice, x) @/job:a/replica:0/task:0/cpu:1
    twice = AddV2(x, x)
    after = NoOp(^sum)
    x = Feed())",
               {{"x", 2}}, {{"y", 6}});
  ExpectValues("", {}, {});
}

TEST_F(ExecutorTest, DeadnessSpreadsUntilAMergeOrATrigger) {
  const std::string graph = absl::StrCat(kBranch, R"(
    merge = Merge(if_large, if_small)
    value = Fetch(merge)
    index = Fetch(merge:1)
    large = Fetch(if_large)
    skipped = Int(^if_large) value=1
    after_large = Fetch(skipped)
    trigger = ControlTrigger(^if_large)
    always = Fetch(five, ^trigger)
    both_large = Merge(if_large, skipped, ^if_small)
    either = Fetch(both_large))");
  ExpectValues(graph, {{"x", 1}},
               {{"value", 6},
                {"index", 1},
                {"large", kDead},
                {"after_large", kDead},
                {"always", 5},
                {"either", kDead}});
  ExpectValues(
      graph, {{"x", 7}},
      {{"value", 7}, {"index", 0}, {"large", 7}, {"after_large", 1}, {"always", 5}, {"either", 7}});
}

TEST_F(ExecutorTest, SwitchNTakesItsLastOutputForAnIndexOutOfRange) {
  const std::string graph =
      "i = Feed()\n s = _SwitchN(i, i) num_outs=2\n a = Fetch(s)\n b = Fetch(s:1)";
  ExpectValues(graph, {{"i", 0}}, {{"a", 0}, {"b", kDead}});
  ExpectValues(graph, {{"i", -3}}, {{"a", kDead}, {"b", -3}});
}

TEST_F(ExecutorTest, LoopSendsUnderStocksFrameIdAndEndsWithADeadTensor) {
  constexpr uint64_t kFrame = 18186195969791715286U;
  for (const int parallel_iterations : {1, 2, 10}) {
    ExpectValues(Loop("while/while_context", "x", "n", parallel_iterations) + R"(
      x = Feed()
      n = Feed()
      e = Fetch(while/while_context/next)
      y = Fetch(while/while_context/exit))",
                 {{"x", 10}, {"n", 12}},
                 {{Key("e", kFrame, 0), 11},
                  {Key("e", kFrame, 1), 12},
                  {Key("e", kFrame, 2), kDead},
                  {"y", 12}});
  }
}

TEST_F(ExecutorTest, InnerLoopRunsInEachIterationAndIsDeadInTheLast) {
  const auto frame = [](uint64_t parent, int iteration, std::string_view name) {
    return Hash64Combine(parent, Hash64Combine(iteration, Hash64(name)));
  };
  const uint64_t outer = frame(0, 0, "a");
  ExpectValues(Loop("a", "x", "n") + Loop("b", "a/next", "a/limit") +
                   "x = Feed()\n n = Feed()\n i = Fetch(b/i)\n y = Fetch(b/exit)",
               {{"x", 0}, {"n", 2}},
               {{Key("i", frame(outer, 0, "b"), 0), 1},
                {Key("i", frame(outer, 0, "b"), 1), 2},
                {Key("i", frame(outer, 1, "b"), 0), 2},
                {Key("i", frame(outer, 2, "b"), 0), kDead},
                {Key("y", outer, 0), 2},
                {Key("y", outer, 1), 2},
                {Key("y", outer, 2), kDead}});
}

TEST_F(ExecutorTest, DeeplyNestedLoopsNeedNoStack) {
  std::string graph = "e0 = Feed()\n x0 = Exit(x1)\n y = Fetch(x0)\n x5000 = Identity(e5000)\n";
  for (int i = 1; i <= 5000; ++i) {
    absl::SubstituteAndAppend(&graph, "e$0 = Enter(e$1) frame_name='f$0'\n", i, i - 1);
    if (i < 5000) absl::SubstituteAndAppend(&graph, "x$0 = Exit(x$1)\n", i, i + 1);
  }
  ExpectValues(graph, {{"e0", 4}}, {{"y", 4}});
}

TEST_F(ExecutorTest, ParallelIterationsBoundsHowFarALoopRunsAhead) {
  ASSERT_OK_AND_ASSIGN(const auto executor, tester_.Create(Loop("f", "x", "n", 2) + R"(
    x = Feed()
    n = Feed()
    gate = Feed(^f/i)
    i = Fetch(f/i))"));
  EXPECT_EQ(executor->receives().size(), 3);
  const uint64_t frame = Hash64Combine(0, Hash64Combine(0, Hash64("f")));
  TestStep step;
  step.Start(*executor, {{"x", 0}, {"n", 5}});
  for (int i = 0; i <= 5; ++i) {
    if (i < 5) {
      ASSERT_OK(step.rendezvous.Take(Key("i", frame, i + 1)));
    }
    EXPECT_EQ(step.rendezvous.Contents().count(Key("i", frame, i + 2)), 0);
    step.rendezvous.Put(Key("gate", frame, i), Tensor::Scalar(0));
  }
  EXPECT_OK(step.Wait());
}

TEST_F(ExecutorTest, MalformedGraphsFailClearly) {
  const std::string x = "x = Int() value=1\n";
  const std::string loop = x + "n = Int() value=3\n" + Loop("f", "x", "n");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {x + "y = Exit(x)", "outside every loop"},
      {x + "e = Enter(x) frame_name='f'\n y = AddV2(e, x)", "different frames"},
      {loop + "y = Exit(f/i)", "same Exit"},
      {loop + "e = Enter(f/start) frame_name='g'\n e2 = Enter(f/i) frame_name='g'\n" +
           "never = AddV2(f/start, f/back)\n out = Exit(never)\n y = Fetch(out)",
       "cannot end"},
      {x + "y = Identity(x) @/job:b/replica:0/task:0/device:CPU:0", "unknown device"},
      {x + "y = Fetch(x) client_terminated=false send_device='/job:b'", "send_device"},
      {"y = Feed() client_terminated=false recv_device='/job:b'", "recv_device"},
      {"y = _Arg() index=0", "no argument 0"},
      {x + "y = _Retval(x) index=99999999999", "too large"},
  };
  for (const auto& [graph, text] : cases) EXPECT_ERROR(tester_.Run(graph), kInvalidArgument, text);
}

TEST_F(ExecutorTest, OneErrorListsEveryOpWithoutAKernel) {
  const auto executor = tester_.Create("x = Feed()\n a = Neg(x)\n b = Abs(x)\n c = Abs(x)");
  EXPECT_ERROR(executor, kNotFound, "Neg\n\t [[{{node a}}]]");
  EXPECT_ERROR(executor, kNotFound, "Abs\n\t [[{{node b}}]]");
}

TEST_F(ExecutorTest, OnlyABranchThatReadsAVariableNeedsItsValue) {
  const std::string graph = R"(
    u = Var()
    i = Feed()
    s = _SwitchN(u, i) num_outs=2
    y = Identity(s:1)
    done = Fetch(i, ^s))";
  ExpectValues(graph, {{"i", 0}}, {{"done", 0}});
  EXPECT_ERROR(tester_.Run(graph, {{"i", 1}}), kFailedPrecondition, "uninitialized value");
}

TEST_F(ExecutorTest, ReferenceIsReadByItsConsumerNotByIdentity) {
  ExpectValues(R"(
    v = Var()
    one = Int() value=1
    two = Int() value=2
    first = Set(v, one)
    snapshot = Identity(first)
    early = AddV2(snapshot, one)
    second = Set(v, two, ^early)
    before = Fetch(early)
    after = Fetch(snapshot, ^second))",
               {}, {{"before", 2}, {"after", 2}});
  for (const char* reader : {"Identity(u)", "AddV2(u, u)", "Fetch(u)"}) {
    EXPECT_ERROR(tester_.Run(absl::StrCat("u = Var()\n y = ", reader)), kFailedPrecondition,
                 "uninitialized value test_variable\n\t [[{{node y}}]]");
  }
}

TEST_F(ExecutorTest, StepsThatWaitForAVariableHoldNoThreadAndCanBeCancelled) {
  const auto create = [&](std::string_view graph) {
    return tester_.Create(absl::StrCat("v = Var()\n one = Int() value=1\n", graph)).value();
  };
  const std::shared_ptr<const Executor> graphs[] = {
      create("s = Set(v, one)\n y = Fetch(one, ^s)"), create("y = Fetch(v)"),
      create("s = AddV2(v, one)\n y = Fetch(s)"), create("h = Hang(v)")};
  for (int i = 0; i < 20; ++i) {  // Until their nodes run on the caller's thread.
    TestStep step;
    step.Start(*graphs[i % 3]);
    ASSERT_OK(step.Wait());
  }
  TestStep steps[12];
  {
    VariableWriter writer(tester_.pool(), nullptr);
    ASSERT_OK(writer.Lock({LatestTestVariable().get()}));
    for (int i = 0; i < 12; ++i) steps[i].Start(*graphs[i % 4]);
    ExpectValues("x = Int() value=3\n y = Fetch(x)", {}, {{"y", 3}});
    for (int i = 0; i < 4; ++i) {
      steps[i].options.cancellation.Cancel(Cancelled("enough"));
      EXPECT_ERROR(steps[i].Wait(), kCancelled, "enough");
    }
  }
  for (int i = 4; i < 12; ++i) {
    if (i % 4 == 3) {
      steps[i].options.cancellation.Cancel(Cancelled("enough"));
      EXPECT_ERROR(steps[i].Wait(), kCancelled, "enough");
    } else {
      ASSERT_OK(steps[i].Wait());
      EXPECT_EQ(steps[i].rendezvous.Contents()["y"], i % 4 == 2 ? 2 : 1);
    }
  }
}

// Is busy wherever it cannot wait, but only after it has set its output.
struct Hesitate {
  absl::Status operator()(Context& context, const Tensor& x) const {
    context.set_output(0, x);
    return context.waiter() == nullptr ? VariableBusy() : absl::OkStatus();
  }
};

TEST_F(ExecutorTest, AKernelThatWasBusyLeavesNoOutputBehind) {
  ASSERT_OK(tester_.ops().Declare("Hesitate(x: int32) -> (y: int32) stateful"));
  tester_.ops().Add<Hesitate>("Hesitate");
  ExpectValues(R"(
    one = Int() value=1
    two = Int() value=2
    small = Less(one, two)
    slow = Hesitate(sum)
    sum = AddV2(one, one)
    switch = Switch(one, small, ^sum)
    untaken = Fetch(switch)
    y = Fetch(slow))",
               {}, {{"untaken", kDead}, {"y", 2}});
}

TEST_F(ExecutorTest, GraphsShareAStatefulKernelOnlyIfItsNodeIsTheSame) {
  const auto count = [&](std::string_view attrs) {
    TestStep step;
    step.Start(*tester_.Create(absl::StrCat("y = Fetch(c)\n c = Count() ", attrs)).value());
    EXPECT_OK(step.Wait());
    return step.rendezvous.Contents()["y"];
  };
  EXPECT_EQ(count(""), 1);
  EXPECT_EQ(count("tag=0"), 2);
  EXPECT_EQ(count("tag=1"), 1);
  EXPECT_EQ(count(absl::StrCat("tag=1 @", ExecutorTester::kSecondDevice)), 1);
}

TEST_F(ExecutorTest, FirstErrorNamesItsNodeAndEndsEveryWait) {
  const std::string waits = "x = Int() value=1\n never = Feed()\n stuck = Hang(x)\n";
  EXPECT_ERROR(tester_.Run(waits + "y = Fail(x)"), kOutOfRange, "on purpose\n\t [[{{node y}}]]");
  EXPECT_ERROR(tester_.Run(waits + "y = Throw(x)"), kResourceExhausted, "{{node y}}");
}

TEST_F(ExecutorTest, ReceivesAreCheckedAndTheirErrorsPassUnchanged) {
  ASSERT_OK_AND_ASSIGN(const auto executor, tester_.Create("x = Feed()\n y = Fetch(x)"));
  const auto outcome = [&](absl::StatusOr<Tensor> received) {
    TestStep step;
    step.Start(*executor);
    step.rendezvous.Put("x", std::move(received));
    return step.Wait();
  };
  EXPECT_EQ(outcome(AsDerived(Aborted("elsewhere"))), AsDerived(Aborted("elsewhere")));
  EXPECT_ERROR(outcome(Tensor::Scalar(1.0F)), kInternal,
               "Output 0 of type float does not match declared output type int32");
  EXPECT_OK(outcome(Tensor()));
}

TEST_F(ExecutorTest, EndlessLoopsLeaveTheCallerShareThePoolAndCanBeCancelled) {
  ASSERT_OK_AND_ASSIGN(const auto endless, tester_.Create(R"(
    x = Feed()
    e = Enter(x) frame_name='f'
    i = Merge(e, back)
    back = NextIteration(i)
    late = Feed()
    out = Fetch(late))"));
  std::vector<TestStep> steps(4);
  for (TestStep& step : steps) step.Start(*endless, {{"x", 0}});
  for (TestStep& step : steps) {
    step.rendezvous.Put("late", Tensor::Scalar(1));
    EXPECT_OK(step.rendezvous.Take("out"));
  }
  for (TestStep& step : steps) {
    step.options.cancellation.Cancel(DeadlineExceeded("enough"));
    EXPECT_EQ(step.Wait(), DeadlineExceeded("enough"));
  }
}

TEST_F(ExecutorTest, SlowNodeHoldsUpNeitherTheCallerNorTheRestOfItsRun) {
  static std::promise<void>* release = nullptr;
  struct Slow {
    absl::Status operator()(Context& /*context*/) const {
      release->get_future().wait();
      return absl::OkStatus();
    }
  };
  std::promise<void> promise;
  release = &promise;
  ASSERT_OK(tester_.ops().Declare("Slow() -> ()"));
  tester_.ops().Add<Slow>("Slow");
  ASSERT_OK_AND_ASSIGN(const auto executor,
                       tester_.Create("slow = Slow()\n x = Feed()\n y = Fetch(x)"));
  TestStep step;
  step.Start(*executor);
  step.rendezvous.Put("x", Tensor::Scalar(1));
  EXPECT_OK(step.rendezvous.Take("y"));
  promise.set_value();
  EXPECT_OK(step.Wait());
}

TEST_F(ExecutorTest, CheapNodesThatAddUpAreSharedOutAndFailLikeOthers) {
  static std::atomic<bool> was_shared = false;
  struct Widen {
    absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& x) const {
      return Tensor::Vector<int32_t>(std::vector<int32_t>(1000, x.scalar<int32_t>()));
    }
  };
  struct First {
    absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& x) const {
      if (ThreadPool::InShard()) was_shared = true;
      const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(10);
      while (std::chrono::steady_clock::now() < end) continue;
      if (x.data<int32_t>()[0] < 0) return OutOfRange("negative");
      return Tensor::Scalar(x.data<int32_t>()[0]);
    }
  };
  ASSERT_OK(tester_.ops().Declare("Widen(x: int32) -> (y: int32)"));
  ASSERT_OK(tester_.ops().Declare("First(x: int32) -> (y: int32)"));
  tester_.ops().Add<Widen>("Widen").Add<First>("First");
  constexpr int kWidth = 20;
  std::string graph = "x = Feed()\n y = Feed()\n wide = Widen(x, ^y)\n sum0 = Int() value=0\n";
  for (int i = 0; i < kWidth; ++i) {
    absl::SubstituteAndAppend(&graph, "first$0 = First(wide)\n sum$1 = AddV2(sum$0, first$0)\n", i,
                              i + 1);
    if (i == kWidth / 2) graph += "tiny = First(y, ^wide)\n";  // It runs while the others wait.
  }
  absl::SubstituteAndAppend(&graph, "total = Fetch(sum$0, ^tiny)", kWidth);
  ASSERT_OK_AND_ASSIGN(const auto executor, tester_.Create(graph));

  for (int round = 0; round < 20 || (!was_shared && round < 10'000); ++round) {
    TestStep good;
    good.Start(*executor, {{"x", round}, {"y", 0}});
    ASSERT_OK(good.Wait());
    ASSERT_EQ(good.rendezvous.Contents(), (Values{{"total", kWidth * round}}));
    for (const int x : {-1, 1}) {
      TestStep bad;
      bad.Start(*executor, {{"x", x}, {"y", -x}});
      EXPECT_ERROR(bad.Wait(), kOutOfRange, x < 0 ? "{{node first" : "{{node tiny}}");
    }
  }
  EXPECT_TRUE(was_shared);
}

TEST_F(ExecutorTest, LastConsumerOwnsItsInput) {
  struct IsOwner {
    absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& x) const {
      return Tensor::Scalar<int32_t>(x.IsSoleOwner() ? 1 : 0);
    }
  };
  ASSERT_OK(tester_.ops().Declare("IsOwner(x: int32) -> (y: int32)"));
  tester_.ops().Add<IsOwner>("IsOwner");
  ExpectValues(R"(
    one = Int() value=1
    x = AddV2(one, one)
    first = IsOwner(x)
    same = Identity(x)
    last = IsOwner(same, ^first)
    a = Fetch(first)
    b = Fetch(last))",
               {}, {{"a", 0}, {"b", 1}});
}

TEST_F(ExecutorTest, ConcurrentStepsStayApart) {
  ASSERT_OK_AND_ASSIGN(
      const auto executor,
      tester_.Create(Loop("f", "x", "n") + "x = Feed()\n n = Feed()\n y = Fetch(f/exit)"));
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([&executor, t] {
      for (int n = t; n < 200; n += 4) {
        TestStep step;
        step.Start(*executor, {{"x", 0}});
        step.rendezvous.Put("n", Tensor::Scalar(n));
        EXPECT_OK(step.Wait());
        EXPECT_EQ(step.rendezvous.Contents(), (Values{{"y", n}}));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_F(ExecutorTest, RecordsTheLiveNodesOnRequest) {
  ASSERT_OK_AND_ASSIGN(const auto executor, tester_.Create(kBranch));
  tensorflow::StepStats timeline;
  tensorflow::CostGraphDef costs;
  TestStep step;
  step.options.timeline = &timeline;
  step.options.costs = &costs;
  step.Start(*executor, {{"x", 1}});
  ASSERT_OK(step.Wait());

  ASSERT_EQ(timeline.dev_stats_size(), 1);
  EXPECT_EQ(timeline.dev_stats(0).device(), ExecutorTester::kDevice);
  std::vector<std::string> labels;
  for (const auto& node : timeline.dev_stats(0).node_stats())
    labels.push_back(node.timeline_label());
  EXPECT_EQ(labels, (std::vector<std::string>{"five = Int()", "small = Less(x, five)",
                                              "switch = Switch(x, small)",
                                              "if_small = AddV2(switch:1, five)"}));
  ASSERT_EQ(costs.node_size(), 6);
  EXPECT_EQ(costs.node(5).input_info(0).preceding_node(), 3);
  EXPECT_EQ(costs.node(5).output_info(0).size(), 4);
  EXPECT_EQ(executor->DeviceGraphs().at(0).node_size(), 6);
}

TEST_F(ExecutorTest, AKernelThatPassesTheLimitWhereItCannotThrowFailsOnlyItsStep) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "A sanitizer keeps its own `new`";
#endif
  struct Hungry {
    absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& way,
                                      const Tensor& mib) const {
      void (*const ways[])(size_t) = {AllocateInDestructor, AllocateInNoexceptFunction,
                                      AllocateInInlinedNoexceptFunction, AllocateInSimdLoop,
                                      AllocateInOrdinaryFunction};
      ways[way.scalar<int32_t>()](static_cast<size_t>(mib.scalar<int32_t>()) << 20);
      return mib;
    }
  };
  ASSERT_OK(tester_.ops().Declare("Hungry(way: int32; mib: int32) -> (y: int32)"));
  tester_.ops().Add<Hungry>("Hungry");
  ASSERT_OK_AND_ASSIGN(const auto executor, tester_.Create(R"(
    way = Feed()
    mib = Feed()
    y = Hungry(way, mib))"));
  const auto run = [&](int way, int mib) {
    TestStep step;
    step.Start(*executor, {{"way", way}, {"mib", mib}});
    return step.Wait();
  };
  task_limits.max_memory_mb = static_cast<int64_t>(UsedMemoryBytes() >> 20) + 16;
  for (int way = 0; way < 5; ++way) {
    // These teach the executor that the node is cheap, so that it next runs inline.
    for (int i = 0; i < 3; ++i) EXPECT_OK(run(way, 0));
    for (int i = 0; i < 2; ++i) EXPECT_ERROR(run(way, 40), kResourceExhausted, "--max_memory_mb");
  }
  task_limits = {};
}

TEST_F(ExecutorTest, OutOfMemoryListsWhatTheStepHoldsOnRequest) {
  struct Allocate {
    explicit Allocate(const Attrs& attrs) : size(attrs.Int("size")) {}
    absl::StatusOr<Tensor> operator()(Context& context) const {
      return context.Allocate(DataType::kInt32, {size});
    }
    int64_t size;
  };
  ASSERT_OK(tester_.ops().Declare("Allocate() -> (y: int32) {size: int}"));
  tester_.ops().Add<Allocate>("Allocate");
  ASSERT_OK_AND_ASSIGN(const auto executor, tester_.Create(R"(
    held = Allocate() size=262144
    huge = Allocate(^held) size=1125899906842624
    sum = AddV2(held, huge))"));
  for (const bool report : {false, true}) {
    TestStep step;
    step.options.report_allocations_upon_oom = report;
    step.Start(*executor);
    EXPECT_ERROR(step.Wait(), kResourceExhausted,
                 report ? "CPU:0\n  1.00MiB from held" : "report_tensor_allocations_upon_oom");
  }
}

}  // namespace
}  // namespace tensord
