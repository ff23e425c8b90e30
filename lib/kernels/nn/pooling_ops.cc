#include "tensord/lib/kernels/nn/pooling_ops.h"

#include <cstdint>
#include <utility>

#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/in_batches.h"
#include "tensord/lib/kernels/math/reducer.h"
#include "tensord/lib/kernels/nn/pooling.h"
#include "tensord/lib/kernels/nn/window.h"
#include "tensord/lib/kernels/nn/window_maxima.h"
#include "tensord/lib/kernels/nn/working_form.h"

namespace tensord {
namespace {

bool IsInteger(DataType dtype) { return TypeSet(kIntegerTypes).contains(dtype); }

Shape PooledShape(const Window& window, const Shape& input) {
  return window.OutputShape(input[0], input[input.rank() - 1]);
}

absl::Status CheckShape(const char* name, const Shape& given, const Shape& expected) {
  if (given == expected) return absl::OkStatus();
  return InvalidArgument("Expected ", name, " shape to be ", expected, ", but got ", given);
}

// What the pooling ops share. `ksize` and `strides` are attrs, or in a V2 op the last two inputs.
class Pooler {
 public:
  Pooler(const Attrs& attrs, Pooling pooling)
      : pooling_(pooling), window_(attrs), reads_inputs_(absl::EndsWith(attrs.op(), "V2")) {
    if (reads_inputs_) return;
    lists_ = {Shape(attrs.Ints("ksize")), Shape(attrs.Ints("strides"))};
    for (const Shape& list : {lists_.sizes, lists_.strides}) {
      if (list.rank() != window_.tensor_rank() || list[0] <= 1) continue;
      attrs.Reject(Unimplemented("Pooling is not yet supported on the batch dimension."));
    }
  }

  DataFormat format() const { return window_.format(); }

  absl::StatusOr<Tensor> Forward(Context& context, const Tensor& any_input) const {
    ASSIGN_OR_RETURN(const Tensor input, format().ToChannelsLast(context, any_input));
    ASSIGN_OR_RETURN(const Lists lists, ReadLists(context));
    const bool spans_channels = pooling_ == Pooling::kMax && !format().channels_first() &&
                                input.rank() == 4 && lists.sizes.rank() == 4 && lists.sizes[3] > 1;
    ASSIGN_OR_RETURN(const Tensor output, spans_channels ? PoolChannels(context, lists, input)
                                                         : PoolPixels(context, input));
    return format().FromWorking(context, output, any_input.dtype());
  }

  // Only max pooling needs the input. `shape` is the input's, with channels last.
  absl::StatusOr<Tensor> Backward(Context& context, const Tensor& any_input, const Shape& shape,
                                  const Tensor& any_gradient) const {
    ASSIGN_OR_RETURN(const Window window, Slide(context, shape));
    RETURN_IF_ERROR(CheckPooled("grad", any_gradient, PooledShape(window, shape)));
    const DataType dtype = any_gradient.dtype();
    if (IsInteger(dtype)) {
      ASSIGN_OR_RETURN(const WindowMaxima maxima, FindMaxima(context, any_input));
      ASSIGN_OR_RETURN(const Tensor gradient, format().ToChannelsLast(context, any_gradient));
      ASSIGN_OR_RETURN(const Tensor sums, maxima.InputGradient(gradient));
      return format().FromWorking(context, sums, dtype);
    }
    Tensor result;
    const auto compute = [&](BatchPart part) -> absl::Status {
      Tensor input;
      if (pooling_ == Pooling::kMax) {
        ASSIGN_OR_RETURN(input, format().ToWorking(context, part.Of(any_input)));
      }
      ASSIGN_OR_RETURN(const Tensor gradient, format().ToWorking(context, part.Of(any_gradient)));
      ASSIGN_OR_RETURN(Tensor sums, context.Allocate(gradient.dtype(), part.Of(shape)));
      PoolGradient(context.pool(), pooling_, window, input, gradient, sums);
      ASSIGN_OR_RETURN(sums, format().FromWorking(context, sums, dtype));
      return part.Store(std::move(sums), result);
    };
    RETURN_IF_ERROR(ForEachBatchPart(dtype, shape[0], shape.num_elements(), compute));
    return result;
  }

  // `expected` has channels last.
  absl::Status CheckPooled(const char* name, const Tensor& tensor, const Shape& expected) const {
    const absl::Status status = CheckShape(name, format().ToWorking(tensor.shape()), expected);
    return format().channels_first() ? WithSuffix(status, ", with channels last") : status;
  }

  absl::StatusOr<Window> Slide(const Context& context, const Shape& input) const {
    ASSIGN_OR_RETURN(const Lists lists, ReadLists(context));
    ASSIGN_OR_RETURN(const Shape sizes, window_.Spatial(lists.sizes.dims(), "ksize"));
    ASSIGN_OR_RETURN(const Shape strides, window_.Spatial(lists.strides.dims(), "strides"));
    return window_.Slide(input, sizes, strides);
  }

  absl::StatusOr<WindowMaxima> FindMaxima(Context& context, const Tensor& any_input) const {
    ASSIGN_OR_RETURN(Tensor input, format().ToChannelsLast(context, any_input));
    ASSIGN_OR_RETURN(const Window window, Slide(context, input.shape()));
    return WindowMaxima(context.pool(), window, std::move(input));
  }

 private:
  struct Lists {
    Shape sizes;
    Shape strides;
  };

  absl::StatusOr<Lists> ReadLists(const Context& context) const {
    if (!reads_inputs_) return lists_;
    Lists lists;
    ASSIGN_OR_RETURN(lists.sizes, ReadDims(context.input(context.num_inputs() - 2), "ksize"));
    ASSIGN_OR_RETURN(lists.strides, ReadDims(context.inputs().back(), "strides"));
    return lists;
  }

  absl::StatusOr<Tensor> PoolPixels(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const Window window, Slide(context, input.shape()));
    if (IsInteger(input.dtype())) return WindowMaxima(context.pool(), window, input).Values();
    ASSIGN_OR_RETURN(const Tensor wide, ToWorkingType(context, input));
    ASSIGN_OR_RETURN(Tensor output,
                     context.Allocate(wide.dtype(), PooledShape(window, wide.shape())));
    Pool(context.pool(), pooling_, window, wide, output);
    return output;
  }

  // The maximum of each group of channels, as in a maxout layer.
  static absl::StatusOr<Tensor> PoolChannels(Context& context, const Lists& lists,
                                             const Tensor& input) {
    const int64_t group = lists.sizes[3];
    if (lists.sizes != Shape{1, 1, 1, group}) {
      return Unimplemented("MaxPool supports exactly one of pooling across depth or across space");
    }
    if (input.dim(3) % group != 0) {
      return Unimplemented("MaxPool requires the depth window to evenly divide the depth of ",
                           input.shape());
    }
    if (lists.strides != lists.sizes) {
      return Unimplemented("MaxPool requires the depth window to equal the depth stride");
    }
    Shape shape = input.shape();
    shape[3] /= group;
    return Reducer(Reduction::kMax, input.dtype())
        .Reduce(input.Reshaped({shape.num_elements(), group}), AxisSet().set(1), shape,
                context.pool());
  }

  Pooling pooling_;
  WindowAttrs window_;
  bool reads_inputs_;
  Lists lists_;
};

template <Pooling kPooling>
struct PoolOp {
  explicit PoolOp(const Attrs& attrs) : pooler(attrs, kPooling) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    return pooler.Forward(context, input);
  }

  Pooler pooler;
};

// The second output is oneDNN's workspace for the gradient. Our gradient needs none, so it is
// empty.
struct MaxPoolWithWorkspace {
  explicit MaxPoolWithWorkspace(const Attrs& attrs) : pooler(attrs, Pooling::kMax) {}

  absl::Status operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(Tensor output, pooler.Forward(context, input));
    context.set_output(0, std::move(output));
    context.set_output(1, Tensor::Vector<uint8_t>({}));
    return absl::OkStatus();
  }

  Pooler pooler;
};

struct MaxPoolGrad {
  explicit MaxPoolGrad(const Attrs& attrs) : pooler(attrs, Pooling::kMax) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& any_input, const Tensor& output,
                                    const Tensor& gradient) const {
    const Shape shape = pooler.format().ToWorking(any_input.shape());
    ASSIGN_OR_RETURN(const Window window, pooler.Slide(context, shape));
    RETURN_IF_ERROR(pooler.CheckPooled("orig_output", output, PooledShape(window, shape)));
    if (any_input.dtype() != gradient.dtype()) {
      return InvalidArgument("orig_input is ", any_input.dtype(), ", but grad is ",
                             gradient.dtype());
    }
    return pooler.Backward(context, any_input, shape, gradient);
  }

  Pooler pooler;
};

// Takes from a tensor like the input what lies where the input's maxima do.
struct MaxPoolGradGrad {
  explicit MaxPoolGradGrad(const Attrs& attrs) : pooler(attrs, Pooling::kMax) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& any_input, const Tensor& output,
                                    const Tensor& any_gradient) const {
    RETURN_IF_ERROR(CheckShape("grad", any_gradient.shape(), any_input.shape()));
    ASSIGN_OR_RETURN(const WindowMaxima maxima, pooler.FindMaxima(context, any_input));
    RETURN_IF_ERROR(pooler.CheckPooled("orig_output", output, maxima.shape()));
    ASSIGN_OR_RETURN(const Tensor gradient, pooler.format().ToChannelsLast(context, any_gradient));
    ASSIGN_OR_RETURN(const Tensor picked, maxima.Pick(gradient));
    return pooler.format().FromWorking(context, picked, any_gradient.dtype());
  }

  Pooler pooler;
};

// An argmax counts the elements of its image, or with `include_batch_in_index` those of the batch.
struct ArgmaxPooler {
  explicit ArgmaxPooler(const Attrs& attrs)
      : pooler(attrs, Pooling::kMax), counts_batch(attrs.Bool("include_batch_in_index")) {}

  Pooler pooler;
  bool counts_batch;
};

struct MaxPoolWithArgmax : ArgmaxPooler {
  explicit MaxPoolWithArgmax(const Attrs& attrs)
      : ArgmaxPooler(attrs), index_type(attrs.Type("Targmax")) {}

  absl::Status operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const WindowMaxima maxima, pooler.FindMaxima(context, input));
    Tensor argmax;
    ASSIGN_OR_RETURN(Tensor output, maxima.Values(&argmax));
    if (!counts_batch && input.num_elements() > 0) {
      const int64_t image_size = input.num_elements() / input.dim(0);
      for (int64_t& index : argmax.mutable_span<int64_t>()) index %= image_size;
    }
    if (index_type != argmax.dtype()) {
      ASSIGN_OR_RETURN(argmax, MakeIntegers(index_type, argmax.shape(), argmax.span<int64_t>()));
    }
    context.set_output(0, std::move(output));
    context.set_output(1, std::move(argmax));
    return absl::OkStatus();
  }

  DataType index_type;
};

struct MaxPoolGradWithArgmax : ArgmaxPooler {
  using ArgmaxPooler::ArgmaxPooler;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input, const Tensor& gradient,
                                    const Tensor& argmax) const {
    ASSIGN_OR_RETURN(const Window window, pooler.Slide(context, input.shape()));
    const Shape expected = window.OutputShape(input.dim(0), input.dim(3));
    RETURN_IF_ERROR(CheckShape("grad", gradient.shape(), expected));
    RETURN_IF_ERROR(CheckShape("argmax", argmax.shape(), expected));
    ASSIGN_OR_RETURN(Tensor elements, argmax.Clone());
    const int64_t image_size = input.shape().Product(1, 4);
    const int64_t pooled_size = elements.shape().Product(1, 4);
    for (int64_t i = 0; i < elements.num_elements(); ++i) {
      int64_t& index = elements.mutable_data<int64_t>()[i];
      const int64_t limit = counts_batch ? input.num_elements() : image_size;
      if (!InRange(index, limit)) {
        return InvalidArgument("argmax ", index, " is not in [0, ", limit, ")");
      }
      if (!counts_batch) index += i / pooled_size * image_size;
    }
    return SumAtElements(context.pool(), gradient, elements, input.shape());
  }
};

struct AvgPoolGrad {
  explicit AvgPoolGrad(const Attrs& attrs) : pooler(attrs, Pooling::kAverage) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input_shape,
                                    const Tensor& gradient) const {
    ASSIGN_OR_RETURN(const Shape shape, ReadDims(input_shape, "orig_input_shape"));
    return pooler.Backward(context, Tensor(), pooler.format().ToWorking(shape), gradient);
  }

  Pooler pooler;
};

}  // namespace

void RegisterPoolingOps(OpRegistry& ops) {
  constexpr auto kOrdered =
      kFloatTypes | kIndexTypes | Types<int8_t, int16_t, uint8_t, uint16_t, uint32_t>();
  for (const char* op : {"MaxPool", "MaxPoolV2", "MaxPool3D"}) {
    ops.Add<InBatches<PoolOp<Pooling::kMax>>>(op, kOrdered);
  }
  for (const char* op : {"_MklNativeMaxPool", "_MklNativeMaxPool3D"})
    ops.Add<MaxPoolWithWorkspace>(op);
  for (const char* op : {"MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad", "_MklNativeMaxPoolGrad",
                         "_MklNativeMaxPool3DGrad"}) {
    ops.Add<MaxPoolGrad>(op, kOrdered);
  }
  for (const char* op : {"MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad"}) {
    ops.Add<MaxPoolGradGrad>(op, kOrdered);
  }
  const OpRegistry::TypeConstraint argmax = {"Targmax", Types<int64_t>()};
  ops.Add<MaxPoolWithArgmax>("MaxPoolWithArgmax", kOrdered)
      .Add<MaxPoolGradWithArgmax>("MaxPoolGradWithArgmax", {{"T", kOrdered}, argmax});
  for (const char* op : {"AvgPool", "AvgPool3D", "_MklNativeAvgPool", "_MklNativeAvgPool3D"}) {
    ops.Add<InBatches<PoolOp<Pooling::kAverage>>>(op);
  }
  for (const char* op :
       {"AvgPoolGrad", "AvgPool3DGrad", "_MklNativeAvgPoolGrad", "_MklNativeAvgPool3DGrad"}) {
    ops.Add<AvgPoolGrad>(op);
  }
}

}  // namespace tensord
