#include "tensord/lib/kernels/nn/plain_conv.h"

#include <cstdint>
#include <cstring>

#include "tensord/lib/kernels/nn/working_form.h"

namespace tensord {
namespace {

constexpr double kNanosPerProduct = 0.4;

struct Range {
  int64_t begin;
  int64_t end;
};

// One input element, and the weights that join it to `size` output elements.
template <typename T>
void Accumulate(ConvPass pass, T& input, T* weights, T* outputs, int64_t size) {
  if (pass == ConvPass::kInputGradient) {
    T sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < size; ++i) sum += weights[i] * outputs[i];
    input += sum;
    return;
  }
  const T factor = input;
  T* const sums = pass == ConvPass::kForward ? outputs : weights;
  const T* const terms = pass == ConvPass::kForward ? weights : outputs;
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) sums[i] += factor * terms[i];
}

// Adds what these images and input channels contribute to the result.
template <typename T>
void AccumulateAll(ConvProblem& problem, Range images, Range channels) {
  const Window& window = problem.window;
  const int64_t in_channels = problem.in_channels();
  const int64_t out_channels = problem.out_channels();
  const int64_t group_inputs = in_channels / problem.groups;
  const int64_t group_outputs = out_channels / problem.groups;
  WindowWalker walker(window);
  for (int64_t image = images.begin; image < images.end; ++image) {
    T* const input = problem.input.mutable_data<T>() + image * window.input_pixels() * in_channels;
    T* output = problem.output.mutable_data<T>() + image * window.output_pixels() * out_channels;
    for (int64_t pixel = 0; pixel < window.output_pixels(); ++pixel, output += out_channels) {
      for (const WindowWalker::Tap& tap : walker.TapsOf(pixel)) {
        T* const weights =
            problem.filter.mutable_data<T>() + tap.position * group_inputs * out_channels;
        int64_t row = channels.begin % group_inputs;
        int64_t first = channels.begin / group_inputs * group_outputs;
        for (int64_t channel = channels.begin; channel < channels.end; ++channel) {
          Accumulate(problem.pass, input[tap.pixel * in_channels + channel],
                     weights + row * out_channels + first, output + first, group_outputs);
          if (++row == group_inputs) {
            row = 0;
            first += group_outputs;
          }
        }
      }
    }
  }
}

}  // namespace

absl::Status ConvolvePlainly(ThreadPool& pool, ConvProblem& problem) {
  Tensor& result = problem.result();
  std::memset(result.mutable_data(), 0, result.num_bytes());
  // Shards must write to different parts of the result.
  const bool by_channel = problem.pass == ConvPass::kFilterGradient;
  const Range images = {0, problem.batch()};
  const Range channels = {0, problem.in_channels()};
  const int64_t total = by_channel ? channels.end : images.end;
  const double nanos = kNanosPerProduct * problem.products() / static_cast<double>(total);
  return VisitType(Types<float, double, int64_t>(), result.dtype(), [&](auto tag) {
    pool.ParallelFor(total, nanos, [&](int64_t begin, int64_t end) {
      const Range shard = {begin, end};
      AccumulateAll<WrappingType<TypeOf<decltype(tag)>>>(problem, by_channel ? images : shard,
                                                         by_channel ? shard : channels);
    });
  });
}

}  // namespace tensord
