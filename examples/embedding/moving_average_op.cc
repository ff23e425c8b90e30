#include "tensord/lib/framework/custom_op.h"

namespace {

using tensord::Tensor;

// Gives the exponential moving average of the tensors that this node has seen, starting from zero.
class MovingAverage {
 public:
  explicit MovingAverage(const tensord::Attrs& attrs)
      : decay_(attrs.Float("decay")), average_(attrs, "average") {
    if (!(decay_ >= 0 && decay_ < 1)) {
      attrs.Reject(tensord::InvalidArgument("Want a decay in [0, 1), got ", decay_));
    }
  }

  absl::StatusOr<Tensor> operator()(tensord::Context& context, const Tensor& x) const {
    Tensor result;
    RETURN_IF_ERROR(average_.Update([&](Tensor& average) -> absl::Status {
      if (!average.has_value()) {
        ASSIGN_OR_RETURN(average, Tensor::Zeros(x.dtype(), x.shape()));
      }
      if (x.shape() != average.shape()) {
        return tensord::InvalidArgument("Want the shape ", average.shape(), ", got ", x.shape());
      }
      const float* value = x.data<float>();
      for (float& each : average.mutable_span<float>()) {
        each = decay_ * each + (1 - decay_) * *value++;
      }
      result = average;
      return absl::OkStatus();
    }));
    return result;
  }

 private:
  const float decay_;
  const tensord::KeptTensor average_;
};

TENSORD_REGISTER_OP(MovingAverage,
                    "MovingAverage(x: float) -> (average: float) {decay: float = 0.9} stateful");

}  // namespace
