// What the executor and the rendezvous cost for each node and tensor, with kernels that do nothing.

#include <cstdint>
#include <string>

#include "absl/strings/str_format.h"
#include "benchmark/benchmark.h"
#include "tensord/lib/executor/executor_testing.h"
#include "tensord/runtime/rendezvous/step_table.h"

namespace tensord {
namespace {

void RunGraph(benchmark::State& state, const std::string& graph) {
  ExecutorTester task;
  const auto executor = task.Create(graph).value();
  for ([[maybe_unused]] const auto turn : state) {
    TestStep step;
    step.Start(*executor, {{"x0", 1}});
    if (!step.Wait().ok()) state.SkipWithError("The step failed");
  }
  state.SetItemsProcessed(state.iterations() * state.range());
}

void ChainOfNodes(benchmark::State& state) {
  std::string graph = "x0 = Feed()\n";
  for (int i = 0; i < state.range(); ++i) {
    absl::StrAppendFormat(&graph, "x%d = AddV2(x%d, x0)\n", i + 1, i);
  }
  RunGraph(state, graph);
}
BENCHMARK(ChainOfNodes)->Arg(10)->Arg(10'000)->UseRealTime();

void IndependentNodes(benchmark::State& state) {
  std::string graph = "x0 = Feed()\n";
  for (int i = 0; i < state.range(); ++i) {
    absl::StrAppendFormat(&graph, "x%d = AddV2(x0, x0)\n", i + 1);
  }
  RunGraph(state, graph);
}
BENCHMARK(IndependentNodes)->Arg(10'000)->UseRealTime();

// With the receives first if the argument is 1.
void TensorsThroughAStep(benchmark::State& state) {
  constexpr EdgeId kEdges = 200;
  const Tensor value = Tensor::Scalar(1.0F);
  for ([[maybe_unused]] const auto turn : state) {
    const auto table = StepTable::Create();
    for (const bool receives : {state.range() == 1, state.range() != 1}) {
      for (EdgeId edge = 0; edge < kEdges; ++edge) {
        if (receives) {
          table->Recv({edge, {}}, [](auto tensor) { benchmark::DoNotOptimize(tensor); });
        } else {
          table->Send({edge, {}}, value).IgnoreError();
        }
      }
    }
    if (!table->empty()) state.SkipWithError("A tensor was not received");
  }
  state.SetItemsProcessed(state.iterations() * static_cast<int64_t>(kEdges));
}
BENCHMARK(TensorsThroughAStep)->Arg(0)->Arg(1);

}  // namespace
}  // namespace tensord
