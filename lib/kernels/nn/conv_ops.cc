#include "tensord/lib/kernels/nn/conv_ops.h"

#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/nn/conv_problem.h"
#include "tensord/lib/kernels/nn/dnnl_conv.h"
#include "tensord/lib/kernels/nn/fused_ops.h"
#include "tensord/lib/kernels/nn/plain_conv.h"
#include "tensord/lib/kernels/nn/window.h"
#include "tensord/lib/kernels/nn/working_form.h"

namespace tensord {
namespace {

absl::Status Solve(ThreadPool& pool, ConvProblem& problem) {
  if (problem.input.num_elements() == 0 || problem.filter.num_elements() == 0 ||
      problem.output.num_elements() == 0) {
    std::memset(problem.result().mutable_data(), 0, problem.result().num_bytes());
    return absl::OkStatus();
  }
  absl::Status status = ConvolveWithDnnl(pool, problem);
  return absl::IsUnimplemented(status) ? ConvolvePlainly(pool, problem) : status;
}

// What the three passes of a convolution share.
class Convolution {
 public:
  explicit Convolution(const Attrs& attrs)
      : window_(attrs),
        strides_(window_.SpatialAttr(attrs, "strides")),
        depthwise_(absl::StrContains(attrs.op(), "Depthwise")) {}

  DataFormat format() const { return window_.format(); }

  // Both passes return their result in the working form.
  absl::StatusOr<Tensor> Forward(Context& context, const Tensor& input,
                                 const Tensor& filter) const {
    ConvProblem problem = {ConvPass::kForward};
    ASSIGN_OR_RETURN(problem.input, format().ToWorking(context, input));
    ASSIGN_OR_RETURN(problem.filter, ToWorkingType(context, filter));
    ASSIGN_OR_RETURN(Shape shape, Fit(problem.input.shape(), filter.shape(), problem));
    ASSIGN_OR_RETURN(problem.output, context.Allocate(problem.input.dtype(), std::move(shape)));
    RETURN_IF_ERROR(Solve(context.pool(), problem));
    return std::move(problem.output);
  }

  // `problem` has the pass, and the input or the filter. The other of the two is computed.
  absl::StatusOr<Tensor> Backward(Context& context, ConvProblem problem, Shape result_shape,
                                  const Tensor& output_gradient) const {
    if (result_shape.num_elements() < 0) {
      return InvalidArgument("The shape ", result_shape, " is negative or too large");
    }
    const bool for_input = problem.pass == ConvPass::kInputGradient;
    ASSIGN_OR_RETURN(problem.output, format().ToWorking(context, output_gradient));
    ASSIGN_OR_RETURN(const Shape expected,
                     Fit(for_input ? result_shape : problem.input.shape(),
                         for_input ? problem.filter.shape() : result_shape, problem));
    if (expected != problem.output.shape()) {
      return InvalidArgument("out_backprop has shape ", problem.output.shape(),
                             " with channels last, but the convolution gives ", expected);
    }
    ASSIGN_OR_RETURN(problem.result(),
                     context.Allocate(problem.output.dtype(), std::move(result_shape)));
    RETURN_IF_ERROR(Solve(context.pool(), problem));
    return std::move(problem.result());
  }

 private:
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
    ASSIGN_OR_RETURN(Tensor output, conv.Forward(context, input, filter));
    RETURN_IF_ERROR(fused.Apply(context, context.inputs().subspan(2), conv.format(), output));
    return conv.format().FromWorking(context, output, input.dtype());
  }

  Convolution conv;
  FusedOps fused;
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
    ConvProblem problem = {ConvPass::kInputGradient};
    ASSIGN_OR_RETURN(problem.filter, ToWorkingType(context, filter));
    ASSIGN_OR_RETURN(const Tensor result,
                     conv.Backward(context, std::move(problem), std::move(shape), gradient));
    return conv.format().FromWorking(context, result, gradient.dtype());
  }

  Convolution conv;
};

struct ConvBackpropFilter {
  explicit ConvBackpropFilter(const Attrs& attrs) : conv(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& filter_sizes, const Tensor& gradient) const {
    ASSIGN_OR_RETURN(Shape shape, ReadSizes(filter_sizes, "filter_sizes"));
    ConvProblem problem = {ConvPass::kFilterGradient};
    ASSIGN_OR_RETURN(problem.input, conv.format().ToWorking(context, input));
    ASSIGN_OR_RETURN(const Tensor result,
                     conv.Backward(context, std::move(problem), std::move(shape), gradient));
    return CastTensor(result, gradient.dtype(), context.pool());
  }

  Convolution conv;
};

}  // namespace

void RegisterConvOps(OpRegistry& ops) {
  for (const char* op : {"Conv2D", "Conv3D", "DepthwiseConv2dNative"}) ops.Add<Conv>(op);
  for (const char* op : {"_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative"}) {
    ops.Add<Conv>(op, Types<float, Half, BFloat16>());
  }
  for (const char* op :
       {"Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput"}) {
    ops.Add<ConvBackpropInput>(op);
  }
  for (const char* op :
       {"Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter"}) {
    ops.Add<ConvBackpropFilter>(op);
  }
}

}  // namespace tensord
