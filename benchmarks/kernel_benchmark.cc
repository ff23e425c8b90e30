// The kernels that training spends its time in, on the shapes of bench.py's models and two threads.
// Each run also makes its kernel, which takes a few microseconds.

#include <algorithm>
#include <cstdint>
#include <random>
#include <string_view>
#include <vector>

#include "benchmark/benchmark.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/lib/kernels/builtin_ops.h"
#include "tensord/lib/kernels/state/variable_testing.h"

namespace tensord {
namespace {

Tensor Halves(const Shape& shape) {
  Tensor tensor = Tensor::Allocate(DataType::kFloat, shape).value();
  std::fill_n(tensor.mutable_data<float>(), tensor.num_elements(), 0.5F);
  return tensor;
}

Tensor IdsBelow(int limit) {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): runs should be alike.
  std::vector<int32_t> ids(512);
  for (int32_t& id : ids) id = static_cast<int32_t>(random() % limit);
  return Ints(ids);
}

void Op(benchmark::State& state, std::string_view op, const std::vector<Tensor>& inputs,
        const KernelTester::AttrTexts& attrs = {}) {
  KernelTester tester(RegisterBuiltinOps);
  for ([[maybe_unused]] const auto turn : state) {
    const absl::Status status = tester.Run(op, inputs, attrs).status();
    if (!status.ok()) state.SkipWithError(status.ToString());
  }
}

void MatMul(benchmark::State& state) {
  Op(state, "MatMul", {Halves({128, 1024}), Halves({1024, 1024})});
}
void MatMulForWeights(benchmark::State& state) {
  Op(state, "MatMul", {Halves({256, 1024}), Halves({256, 512})}, {{"transpose_a", "true"}});
}
void Conv2D(benchmark::State& state) {
  Op(state, "Conv2D", {Halves({32, 16, 16, 32}), Halves({3, 3, 32, 64})},
     {{"strides", "[1, 1, 1, 1]"}, {"padding", "'SAME'"}});
}
void Tanh(benchmark::State& state) { Op(state, "Tanh", {Halves({128, 1024})}); }
void Gather(benchmark::State& state) {
  Op(state, "Gather", {Halves({100'000, 16}), IdsBelow(100'000)});
}
void Unique(benchmark::State& state) { Op(state, "Unique", {IdsBelow(1000)}); }
void UnsortedSegmentSum(benchmark::State& state) {
  Op(state, "UnsortedSegmentSum",
     {Halves({512, state.range(0)}), IdsBelow(256), Tensor::Scalar(256)});
}
void Transpose(benchmark::State& state) {
  Op(state, "Transpose",
     {Halves({state.range(0), state.range(1)}), Tensor::Vector<int32_t>({1, 0})});
}
void SparseApplyAdagrad(benchmark::State& state) {
  Op(state, "SparseApplyAdagrad",
     {RefTo(Halves({100'000, 16})), RefTo(Halves({100'000, 16})), Halves({}), Halves({512, 16}),
      IdsBelow(100'000)});
}
void ApplyAdam(benchmark::State& state) {
  const Shape shape = {1024, 1024};
  const Tensor half = Halves({});
  Op(state, "ApplyAdam",
     {RefTo(Halves(shape)), RefTo(Halves(shape)), RefTo(Halves(shape)), half, half, half, half,
      half, half, Halves(shape)});
}

BENCHMARK(MatMul)->UseRealTime();
BENCHMARK(MatMulForWeights)->UseRealTime();
BENCHMARK(Conv2D)->UseRealTime();
BENCHMARK(Tanh)->UseRealTime();
BENCHMARK(Gather)->UseRealTime();
BENCHMARK(Unique)->UseRealTime();
BENCHMARK(UnsortedSegmentSum)->Arg(1)->Arg(10)->Arg(16)->Arg(64)->UseRealTime();
BENCHMARK(Transpose)->Args({1024, 351})->Args({729, 1024})->Args({1024, 1024})->UseRealTime();
BENCHMARK(SparseApplyAdagrad)->UseRealTime();
BENCHMARK(ApplyAdam)->UseRealTime();

}  // namespace
}  // namespace tensord
