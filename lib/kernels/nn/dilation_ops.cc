#include "tensord/lib/kernels/nn/dilation_ops.h"

#include <cstdint>

#include "tensord/lib/kernels/nn/window.h"
#include "tensord/lib/kernels/nn/window_maxima.h"

namespace tensord {
namespace {

class Dilation {
 public:
  explicit Dilation(const Attrs& attrs)
      : window_(attrs), strides_(window_.SpatialAttr(attrs, "strides")) {}

 protected:
  absl::StatusOr<WindowMaxima> Find(Context& context, const Tensor& input,
                                    const Tensor& filter) const {
    if (input.rank() != 4 || filter.rank() != 3 || filter.dim(2) != input.dim(3)) {
      return InvalidArgument("want a 4-dimensional input and a 3-dimensional filter of the same ",
                             "depth, got shapes ", input.shape(), " and ", filter.shape());
    }
    ASSIGN_OR_RETURN(const Window window,
                     window_.Slide(input.shape(), filter.shape().Sub(0, 2), strides_));
    return WindowMaxima(context.pool(), window, input, filter);
  }

 private:
  WindowAttrs window_;
  Shape strides_;
};

struct Dilate : Dilation {
  using Dilation::Dilation;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& filter) const {
    ASSIGN_OR_RETURN(const WindowMaxima maxima, Find(context, input, filter));
    return maxima.Values();
  }
};

struct DilationGradient : Dilation {
  explicit DilationGradient(const Attrs& attrs)
      : Dilation(attrs), is_for_input(attrs.op() == "Dilation2DBackpropInput") {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input, const Tensor& filter,
                                    const Tensor& gradient) const {
    ASSIGN_OR_RETURN(const WindowMaxima maxima, Find(context, input, filter));
    if (gradient.shape() != maxima.shape()) {
      return InvalidArgument("out_backprop has incompatible size: ", gradient.shape(), " vs. ",
                             maxima.shape());
    }
    return is_for_input ? maxima.InputGradient(gradient) : maxima.FilterGradient(gradient);
  }

  bool is_for_input;
};

}  // namespace

void RegisterDilationOps(OpRegistry& ops) {
  constexpr auto kTypes =
      kFloatTypes | kIndexTypes | Types<int8_t, int16_t, uint8_t, uint16_t, uint32_t>();
  ops.Add<Dilate>("Dilation2D", kTypes)
      .Add<DilationGradient>("Dilation2DBackpropInput", kTypes)
      .Add<DilationGradient>("Dilation2DBackpropFilter", kTypes);
}

}  // namespace tensord
