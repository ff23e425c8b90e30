#include "tensord/lib/kernels/nn/pooling_ops.h"

#include <cstdint>

#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/nn/pooling.h"
#include "tensord/lib/kernels/nn/window.h"
#include "tensord/lib/kernels/nn/working_form.h"

namespace tensord {
namespace {

// What the pooling ops share. `ksize` and `strides` are attrs, or in a V2 op the last two inputs.
class Pooler {
 public:
  Pooler(const Attrs& attrs, Pooling pooling)
      : pooling_(pooling), window_(attrs), reads_inputs_(absl::EndsWith(attrs.op(), "V2")) {
    if (reads_inputs_) return;
    sizes_ = window_.SpatialAttr(attrs, "ksize");
    strides_ = window_.SpatialAttr(attrs, "strides");
  }

  DataFormat format() const { return window_.format(); }

  absl::StatusOr<Tensor> Forward(Context& context, const Tensor& any_input) const {
    ASSIGN_OR_RETURN(const Tensor input, format().ToWorking(context, any_input));
    ASSIGN_OR_RETURN(const Window window, Slide(context, input.shape()));
    ASSIGN_OR_RETURN(Tensor output,
                     context.Allocate(input.dtype(), PooledShape(window, input.shape())));
    RETURN_IF_ERROR(Pool(context.pool(), pooling_, window, input, output));
    return format().FromWorking(context, output, any_input.dtype());
  }

  // `input`, which only max pooling needs, and its shape are in the working form.
  absl::StatusOr<Tensor> Backward(Context& context, const Tensor& input, const Shape& shape,
                                  const Tensor& any_gradient) const {
    ASSIGN_OR_RETURN(const Tensor gradient, format().ToWorking(context, any_gradient));
    ASSIGN_OR_RETURN(const Window window, Slide(context, shape));
    if (const Shape expected = PooledShape(window, shape); gradient.shape() != expected) {
      return InvalidArgument("grad has shape ", gradient.shape(),
                             " with channels last, but the pooling gives ", expected);
    }
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(gradient.dtype(), shape));
    RETURN_IF_ERROR(PoolGradient(context.pool(), pooling_, window, input, gradient, result));
    return format().FromWorking(context, result, any_gradient.dtype());
  }

 private:
  static Shape PooledShape(const Window& window, const Shape& input) {
    return window.OutputShape(input[0], input[input.rank() - 1]);
  }

  absl::StatusOr<Shape> SpatialInput(const Tensor& list, const char* what) const {
    ASSIGN_OR_RETURN(const Shape values, ReadDims(list, what));
    return window_.Spatial(values.dims(), what);
  }

  absl::StatusOr<Window> Slide(const Context& context, const Shape& input) const {
    if (!reads_inputs_) return window_.Slide(input, sizes_, strides_);
    const int last = context.num_inputs() - 1;
    ASSIGN_OR_RETURN(const Shape sizes, SpatialInput(context.input(last - 1), "ksize"));
    ASSIGN_OR_RETURN(const Shape strides, SpatialInput(context.input(last), "strides"));
    return window_.Slide(input, sizes, strides);
  }

  Pooling pooling_;
  WindowAttrs window_;
  bool reads_inputs_;
  Shape sizes_;
  Shape strides_;
};

template <Pooling kPooling>
struct PoolOp {
  explicit PoolOp(const Attrs& attrs) : pooler(attrs, kPooling) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    return pooler.Forward(context, input);
  }

  Pooler pooler;
};

struct MaxPoolGrad {
  explicit MaxPoolGrad(const Attrs& attrs) : pooler(attrs, Pooling::kMax) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& any_input, const Tensor& output,
                                    const Tensor& gradient) const {
    if (output.shape() != gradient.shape()) {
      return InvalidArgument("orig_output has shape ", output.shape(), ", but grad has ",
                             gradient.shape());
    }
    ASSIGN_OR_RETURN(const Tensor input, pooler.format().ToWorking(context, any_input));
    return pooler.Backward(context, input, input.shape(), gradient);
  }

  Pooler pooler;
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
    ops.Add<PoolOp<Pooling::kMax>>(op, kOrdered);
  }
  for (const char* op : {"MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad"}) {
    ops.Add<MaxPoolGrad>(op, kOrdered);
  }
  for (const char* op : {"AvgPool", "AvgPool3D"}) ops.Add<PoolOp<Pooling::kAverage>>(op);
  for (const char* op : {"AvgPoolGrad", "AvgPool3DGrad"}) ops.Add<AvgPoolGrad>(op);
}

}  // namespace tensord
