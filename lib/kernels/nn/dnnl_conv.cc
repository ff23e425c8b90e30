#include "tensord/lib/kernels/nn/dnnl_conv.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/nn/onednn.h"

namespace tensord {
namespace {

constexpr double kNanosPerProduct = 0.02;
constexpr double kNanosPerElement = 0.2;

// oneDNN's generated code has 32-bit offsets, and little use has been made of it with windows that
// lie mostly outside the image.
bool IsOrdinary(const WindowAxis& axis) {
  constexpr int64_t kLongestStep = 1024;
  return axis.stride <= kLongestStep && axis.dilation <= kLongestStep &&
         std::max(axis.pad_before, axis.pad_after) < axis.extent();
}

// With AVX2, oneDNN 3.13 goes out of bounds in the filter gradient of a strided 1x1 convolution
// that has fewer input channels than a vector has lanes.
bool OverrunsMemory(const ConvProblem& problem) {
  const auto& axes = problem.window.axes;
  return problem.pass == ConvPass::kFilterGradient && problem.in_channels() / problem.groups < 8 &&
         std::all_of(
             axes.begin(), axes.end(), [](const auto& axis) { return axis.size == 1; }) &&
         std::any_of(axes.begin(), axes.end(), [](const auto& axis) { return axis.stride > 1; });
}

// oneDNN lists a filter's axes as groups if there are several, outputs, inputs, spatial.
struct FilterAxes {
  explicit FilterAxes(const ConvProblem& problem) {
    const int64_t group_outputs = problem.out_channels() / problem.groups;
    if (problem.groups > 1) Append(problem.groups, group_outputs);
    Append(group_outputs, 1);
    Append(problem.in_channels() / problem.groups, problem.out_channels());
    int64_t stride = problem.filter.num_elements();
    for (const WindowAxis& axis : problem.window.used_axes())
      Append(axis.size, stride /= axis.size);
  }

  void Append(int64_t dim, int64_t stride) {
    dims.Append(dim);
    strides.Append(stride);
  }

  Shape dims;
  Shape strides;
};

struct Steps {
  explicit Steps(const Window& window) {
    for (int i = 0; i < window.rank; ++i) {
      const WindowAxis& axis = window.used_axes()[i];
      strides[i] = axis.stride;
      gaps[i] = axis.dilation - 1;
      before[i] = axis.pad_before;
      after[i] = axis.pad_after;
    }
  }

  dnnl_dims_t strides = {};
  dnnl_dims_t gaps = {};
  dnnl_dims_t before = {};
  dnnl_dims_t after = {};
};

// Images stay channels-last, which runs within a tenth of oneDNN's blocked layouts and saves two
// copies. The filter is staged: that takes microseconds, and in TensorFlow's layout the gradients
// fall back on reference code that is hundreds of times slower.
absl::StatusOr<DnnlPrimitive::Recipe> MakeRecipe(const ConvProblem& problem) {
  const FilterAxes axes(problem);
  const Steps steps(problem.window);
  ASSIGN_OR_RETURN(const DnnlLayout input, ChannelsLastLayout(problem.input.shape()));
  ASSIGN_OR_RETURN(const DnnlLayout output, ChannelsLastLayout(problem.output.shape()));
  ASSIGN_OR_RETURN(const DnnlLayout filter, MakeDnnlLayout(axes.dims.dims()));
  ASSIGN_OR_RETURN(DnnlLayout our_filter, MakeDnnlLayout(axes.dims.dims(), axes.strides.dims()));

  const auto forward = [&](auto* out, auto engine, auto attr) {
    return dnnl_convolution_forward_primitive_desc_create(
        out, engine, dnnl_forward_training, dnnl_convolution_direct, input.get(), filter.get(),
        /*bias_desc=*/nullptr, output.get(), steps.strides, steps.gaps, steps.before, steps.after,
        attr);
  };
  ASSIGN_OR_RETURN(DnnlPrimitive::Descriptor descriptor, DnnlPrimitive::Describe(forward));
  const bool writes_filter = problem.pass == ConvPass::kFilterGradient;
  const auto backward = [&](auto* out, auto engine, auto attr) {
    if (writes_filter) {
      return dnnl_convolution_backward_weights_primitive_desc_create(
          out, engine, dnnl_convolution_direct, input.get(), filter.get(),
          /*diff_bias_desc=*/nullptr, output.get(), steps.strides, steps.gaps, steps.before,
          steps.after, descriptor.get(), attr);
    }
    return dnnl_convolution_backward_data_primitive_desc_create(
        out, engine, dnnl_convolution_direct, input.get(), filter.get(), output.get(),
        steps.strides, steps.gaps, steps.before, steps.after, descriptor.get(), attr);
  };
  if (problem.pass != ConvPass::kForward) {
    ASSIGN_OR_RETURN(descriptor, DnnlPrimitive::Describe(backward));
  }
  return DnnlPrimitive::Recipe{std::move(descriptor),
                               writes_filter ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS,
                               writes_filter, std::move(our_filter)};
}

std::vector<int64_t> KeyOf(const ConvProblem& problem) {
  std::vector<int64_t> key = {dnnl_convolution,      static_cast<int64_t>(problem.pass),
                              problem.batch(),       problem.groups,
                              problem.in_channels(), problem.out_channels()};
  for (const WindowAxis& axis : problem.window.used_axes()) {
    key.insert(key.end(), {axis.input, axis.size, axis.stride, axis.dilation, axis.pad_before,
                           axis.pad_after});
  }
  return key;
}

}  // namespace

absl::Status ConvolveWithDnnl(ThreadPool& pool, ConvProblem& problem) {
  const auto& axes = problem.window.axes;
  if (problem.input.dtype() != DataType::kFloat ||
      !std::all_of(axes.begin(), axes.end(), IsOrdinary) || OverrunsMemory(problem)) {
    return FromDnnl(dnnl_unimplemented);
  }
  const auto elements =
      static_cast<double>(problem.input.num_elements() + problem.output.num_elements());
  const DnnlThreads threads =
      DnnlThreads::For(pool, kNanosPerProduct * problem.products() + kNanosPerElement * elements);
  ASSIGN_OR_RETURN(
      const DnnlPrimitive::Shared primitive,
      DnnlPrimitive::Get(threads, KeyOf(problem), [&] { return MakeRecipe(problem); }));
  if (primitive->IsReference()) return FromDnnl(dnnl_unimplemented);
  const ConvPass pass = problem.pass;
  return primitive->Run(
      threads,
      {{pass == ConvPass::kInputGradient ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, problem.input.data()},
       {pass == ConvPass::kFilterGradient ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS,
        problem.filter.data()},
       {pass == ConvPass::kForward ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, problem.output.data()}});
}

}  // namespace tensord
