#include "tensord/lib/kernels/nn/conv_ops.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/array/pad.h"
#include "tensord/lib/kernels/math/broadcast.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/formulas.h"
#include "tensord/lib/kernels/math/in_batches.h"
#include "tensord/lib/kernels/math/reducer.h"
#include "tensord/lib/kernels/nn/conv_problem.h"
#include "tensord/lib/kernels/nn/dnnl_conv.h"
#include "tensord/lib/kernels/nn/fused_ops.h"
#include "tensord/lib/kernels/nn/plain_conv.h"
#include "tensord/lib/kernels/nn/window.h"
#include "tensord/lib/kernels/nn/working_form.h"

namespace tensord {
namespace {

// Of a tensor seen as [outer, length, inner].
absl::StatusOr<Tensor> SumMiddleAxis(Context& context, const Tensor& tensor, const Shape& view,
                                     const Shape& result) {
  return Reducer(Reduction::kSum, tensor.dtype())
      .Reduce(tensor.Reshaped(view), AxisSet().set(1), result, context.pool());
}

absl::Status SolveDirectly(ThreadPool& pool, ConvProblem& problem) {
  absl::Status status = ConvolveWithDnnl(pool, problem);
  return absl::IsUnimplemented(status) ? ConvolvePlainly(pool, problem) : status;
}

// oneDNN's depthwise code takes one output for each input channel, and its general code is slow on
// such thin groups. So each input channel is repeated once for each of its outputs.
absl::Status SolveWithRepeatedChannels(Context& context, ConvProblem& problem) {
  const int64_t multiplier = problem.out_channels() / problem.groups;
  const int64_t size = problem.input.num_elements();
  Shape repeated = problem.input.shape();
  repeated[repeated.rank() - 1] = problem.out_channels();
  ConvProblem wide = problem;
  wide.groups = problem.out_channels();
  if (problem.pass != ConvPass::kInputGradient) {
    ASSIGN_OR_RETURN(wide.input, Extract(context, problem.input,
                                         Layout(Shape{size}).Repeat(1, multiplier), repeated));
    return SolveDirectly(context.pool(), wide);
  }
  ASSIGN_OR_RETURN(wide.input, context.Allocate(problem.input.dtype(), repeated));
  RETURN_IF_ERROR(SolveDirectly(context.pool(), wide));
  ASSIGN_OR_RETURN(problem.input, SumMiddleAxis(context, wide.input, {size, multiplier, 1},
                                                problem.input.shape()));
  return absl::OkStatus();
}

absl::Status Solve(Context& context, ConvProblem& problem) {
  if (problem.input.num_elements() == 0 || problem.filter.num_elements() == 0 ||
      problem.output.num_elements() == 0) {
    std::memset(problem.result().mutable_data(), 0, problem.result().num_bytes());
    return absl::OkStatus();
  }
  constexpr int64_t kWidestRepeat = 8;
  const int64_t groups = problem.groups;
  const int64_t multiplier = problem.out_channels() / groups;
  if (groups > 1 && groups == problem.in_channels() && multiplier > 1 &&
      multiplier <= kWidestRepeat && problem.input.dtype() == DataType::kFloat) {
    return SolveWithRepeatedChannels(context, problem);
  }
  return SolveDirectly(context.pool(), problem);
}

// What the three passes of a convolution share.
class Convolution {
 public:
  explicit Convolution(const Attrs& attrs)
      : window_(attrs),
        strides_(window_.SpatialAttr(attrs, "strides")),
        depthwise_(absl::StrContains(attrs.op(), "Depthwise")) {}

  DataFormat format() const { return window_.format(); }

  // The result is in the working form.
  absl::StatusOr<Tensor> Forward(Context& context, const Tensor& input,
                                 const Tensor& filter) const {
    if (!depthwise_ && filter.num_elements() == 0) {
      return InvalidArgument("filter must not have zero elements, got shape ", filter.shape());
    }
    ConvProblem problem = {ConvPass::kForward};
    ASSIGN_OR_RETURN(problem.input, format().ToWorking(context, input));
    ASSIGN_OR_RETURN(problem.filter, ToWorkingType(context, filter));
    ASSIGN_OR_RETURN(Shape shape, Fit(problem.input.shape(), filter.shape(), problem));
    ASSIGN_OR_RETURN(problem.output, context.Allocate(problem.input.dtype(), std::move(shape)));
    RETURN_IF_ERROR(Solve(context, problem));
    return std::move(problem.output);
  }

  // `input` is the shape of the result, with channels last.
  absl::StatusOr<Tensor> InputGradient(Context& context, const Shape& input, const Tensor& filter,
                                       const Tensor& gradient) const {
    ConvProblem problem = {ConvPass::kInputGradient};
    RETURN_IF_ERROR(FitGradient(input, filter.shape(), gradient, problem));
    ASSIGN_OR_RETURN(problem.filter, ToWorkingType(context, filter));
    Tensor result;
    const auto solve = [&](BatchPart part) -> absl::Status {
      ASSIGN_OR_RETURN(problem.output, format().ToWorking(context, part.Of(gradient)));
      ASSIGN_OR_RETURN(problem.input, context.Allocate(problem.output.dtype(), part.Of(input)));
      RETURN_IF_ERROR(Solve(context, problem));
      ASSIGN_OR_RETURN(Tensor images,
                       format().FromWorking(context, problem.input, gradient.dtype()));
      return part.Store(std::move(images), result);
    };
    RETURN_IF_ERROR(ForEachPart(input, gradient, solve));
    return result;
  }

  absl::StatusOr<Tensor> FilterGradient(Context& context, const Tensor& input, const Shape& filter,
                                        const Tensor& gradient) const {
    ConvProblem problem = {ConvPass::kFilterGradient};
    const Shape images = format().ToWorking(input.shape());
    RETURN_IF_ERROR(FitGradient(images, filter, gradient, problem));
    Tensor sum;
    const auto solve = [&](BatchPart part) -> absl::Status {
      ASSIGN_OR_RETURN(problem.input, format().ToWorking(context, part.Of(input)));
      ASSIGN_OR_RETURN(problem.output, format().ToWorking(context, part.Of(gradient)));
      ASSIGN_OR_RETURN(problem.filter, context.Allocate(problem.output.dtype(), filter));
      RETURN_IF_ERROR(Solve(context, problem));
      if (sum.has_value()) {
        MapElements(FindMapping("AddV2", sum.dtype()), {&sum, &problem.filter}, sum,
                    context.pool());
      } else {
        sum = std::move(problem.filter);
      }
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(ForEachPart(images, gradient, solve));
    return CastTensor(sum, gradient.dtype(), context.pool());
  }

 private:
  static absl::Status ForEachPart(const Shape& input, const Tensor& gradient,
                                  absl::FunctionRef<absl::Status(BatchPart)> visit) {
    return ForEachBatchPart(gradient.dtype(), input[0],
                            std::max(input.num_elements(), gradient.num_elements()), visit);
  }

  // As Fit, and checks that `gradient` has the shape of the output.
  absl::Status FitGradient(const Shape& input, const Shape& filter, const Tensor& gradient,
                           ConvProblem& problem) const {
    const Shape& result = problem.pass == ConvPass::kInputGradient ? input : filter;
    if (result.num_elements() < 0) {
      return InvalidArgument("The shape ", result, " is negative or too large");
    }
    ASSIGN_OR_RETURN(const Shape expected, Fit(input, filter, problem));
    const Shape given = format().ToWorking(gradient.shape());
    if (given == expected) return absl::OkStatus();
    return InvalidArgument("out_backprop has shape ", given,
                           " with channels last, but the convolution gives ", expected);
  }

  // Sets the problem's window and groups, and returns the shape of its output. A depthwise filter,
  // [spatial..., channels, multiplier], is in memory a filter with a group for each channel.
  absl::StatusOr<Shape> Fit(const Shape& input, const Shape& filter, ConvProblem& problem) const {
    const int rank = window_.tensor_rank();
    if (filter.rank() != rank) {
      return InvalidArgument("filter must be ", rank, "-dimensional, got shape ", filter);
    }
    ASSIGN_OR_RETURN(problem.window, window_.Slide(input, filter.Sub(0, rank - 2), strides_));
    const int64_t channels = input[rank - 1];
    const int64_t filter_in = filter[rank - 2];
    const int64_t filter_out = filter[rank - 1];
    if (depthwise_ ? channels != filter_in
                   : channels == 0 || filter_in == 0 || channels % filter_in != 0) {
      return InvalidArgument("the input's depth, ", channels, ", does not fit a filter of shape ",
                             filter);
    }
    problem.groups = depthwise_ ? channels : channels / filter_in;
    if (!depthwise_ && filter_out % problem.groups != 0) {
      return InvalidArgument("the output's depth, ", filter_out, ", is not a multiple of the ",
                             problem.groups, " groups");
    }
    return problem.window.OutputShape(input[0], depthwise_ ? channels * filter_out : filter_out);
  }

  WindowAttrs window_;
  Shape strides_;
  bool depthwise_;
};

struct Conv {
  explicit Conv(const Attrs& attrs) : conv(attrs), fused(attrs) {
    if (attrs.Has("filter_format") && attrs.String("filter_format") != "HWIO") {
      attrs.Reject(Unimplemented("Only the filter format HWIO is supported"));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& filter) const {
    return Run(context, input, filter, context.inputs().subspan(2));
  }

  absl::StatusOr<Tensor> Run(Context& context, const Tensor& input, const Tensor& filter,
                             absl::Span<const Tensor> args) const {
    ASSIGN_OR_RETURN(Tensor output, conv.Forward(context, input, filter));
    RETURN_IF_ERROR(fused.Apply(context, args, conv.format(), output));
    return conv.format().FromWorking(context, output, input.dtype());
  }

  Convolution conv;
  FusedOps fused;
};

// The op Conv, whose batch may have any number of axes.
struct GeneralConv {
  explicit GeneralConv(const Attrs& attrs)
      : conv(attrs), batch_rank(attrs.Int("batch_dims")), groups(attrs.Int("groups")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& filter) const {
    if (filter.rank() < 4 || batch_rank < 0 || batch_rank != input.rank() - filter.rank() + 1) {
      return InvalidArgument(
          "The input must have 2 or 3 spatial dimensions, as many as the filter, ", "after ",
          batch_rank, " of the batch. Got shapes ", input.shape(), " and ", filter.shape());
    }
    const auto first = static_cast<int>(batch_rank);
    Shape flat = input.shape().Sub(first, input.rank());
    flat.Insert(0, input.shape().Product(0, first));
    const int64_t depth = conv.conv.format().ToWorking(flat)[flat.rank() - 1];
    if (groups <= 0 || depth % groups != 0 || depth / groups != filter.dim(filter.rank() - 2)) {
      return InvalidArgument("Input depth must be equal to filter depth times groups: ", depth,
                             " vs ", filter.dim(filter.rank() - 2), " * ", groups);
    }
    ASSIGN_OR_RETURN(const Tensor output, conv.Run(context, input.Reshaped(flat), filter, {}));
    Shape shape = input.shape().Sub(0, first);
    shape.Append(output.shape().Sub(1, output.rank()));
    return output.Reshaped(shape);
  }

  Conv conv;
  int64_t batch_rank;
  int64_t groups;
};

// The last input is that of a Pad op.
struct PaddedConv {
  explicit PaddedConv(const Attrs& attrs) : conv(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& filter) const {
    ASSIGN_OR_RETURN(const Margins margins,
                     Margins::Read(context.inputs().back(), input.rank(), 0, input.rank()));
    ASSIGN_OR_RETURN(const Tensor zero, Tensor::Zeros(input.dtype(), {}));
    ASSIGN_OR_RETURN(const Tensor padded, Pad(context, input, margins, zero));
    return conv.Run(context, padded, filter, context.inputs().subspan(2, context.num_inputs() - 3));
  }

  Conv conv;
};

absl::StatusOr<Shape> ReadSizes(const Tensor& sizes, const char* what) {
  RETURN_IF_ERROR(CheckVector(sizes, what));
  return ReadDims(sizes, what);
}

struct ConvBackpropInput {
  explicit ConvBackpropInput(const Attrs& attrs) : conv(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input_sizes,
                                    const Tensor& filter, const Tensor& gradient) const {
    ASSIGN_OR_RETURN(Shape shape, ReadSizes(input_sizes, "input_sizes"));
    // The sizes may be only a height and a width.
    const bool is_spatial = shape.rank() == 2 && filter.rank() == 4 && gradient.rank() == 4;
    shape = is_spatial ? Shape{gradient.dim(0), shape[0], shape[1], filter.dim(2)}
                       : conv.format().ToWorking(shape);
    return conv.InputGradient(context, shape, filter, gradient);
  }

  Convolution conv;
};

// With a second output, the gradient of a bias too.
struct ConvBackpropFilter {
  explicit ConvBackpropFilter(const Attrs& attrs) : conv(attrs) {}

  absl::Status operator()(Context& context, const Tensor& input, const Tensor& filter_sizes,
                          const Tensor& gradient) const {
    ASSIGN_OR_RETURN(const Shape shape, ReadSizes(filter_sizes, "filter_sizes"));
    ASSIGN_OR_RETURN(Tensor result, conv.FilterGradient(context, input, shape, gradient));
    context.set_output(0, std::move(result));
    if (context.num_outputs() == 1) return absl::OkStatus();

    ASSIGN_OR_RETURN(const Tensor dy, conv.format().ToChannelsLast(context, gradient));
    const int last = dy.rank() - 1;
    ASSIGN_OR_RETURN(
        Tensor bias,
        SumMiddleAxis(context, dy, {1, dy.shape().Product(0, last), dy.dim(last)}, {dy.dim(last)}));
    context.set_output(1, std::move(bias));
    return absl::OkStatus();
  }

  Convolution conv;
};

}  // namespace

void RegisterConvOps(OpRegistry& ops) {
  for (const char* op : {"Conv2D", "Conv3D", "DepthwiseConv2dNative", "_MklNativeConv2D",
                         "_MklNativeConv3D", "_MklNativeDepthwiseConv2dNative"}) {
    ops.Add<InBatches<Conv>>(op);
  }
  for (const char* op :
       {"_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative", "_MklNativeConv2DWithBias",
        "_MklNativeFusedConv2D", "_MklNativeFusedConv3D", "_MklNativeFusedDepthwiseConv2dNative"}) {
    ops.Add<Conv>(op, Types<float, Half, BFloat16>());
  }
  ops.Add<GeneralConv>("Conv");
  ops.Add<PaddedConv>("_MklNativePadWithConv2D").Add<PaddedConv>("_MklNativePadWithFusedConv2D");
  for (const char* op :
       {"Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput",
        "_MklNativeConv2DBackpropInput", "_MklNativeConv3DBackpropInputV2",
        "_MklNativeDepthwiseConv2dNativeBackpropInput"}) {
    ops.Add<ConvBackpropInput>(op);
  }
  for (const char* op :
       {"Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter",
        "_MklNativeConv2DBackpropFilter", "_MklNativeConv2DBackpropFilterWithBias",
        "_MklNativeConv3DBackpropFilterV2", "_MklNativeDepthwiseConv2dNativeBackpropFilter"}) {
    ops.Add<ConvBackpropFilter>(op);
  }
}

}  // namespace tensord
