#include <cstddef>
#include <vector>

#include "tensord/lib/framework/custom_op.h"

namespace {

using tensord::Tensor;

// Gives the exponential moving average of the tensors that this node has seen, starting from zero.
class MovingAverage {
 public:
  explicit MovingAverage(const tensord::Attrs& attrs) : decay_(attrs.Float("decay")) {
    if (!(decay_ >= 0 && decay_ < 1)) {
      attrs.Reject(tensord::InvalidArgument("Want a decay in [0, 1), got ", decay_));
    }
  }

  absl::StatusOr<Tensor> operator()(tensord::Context& context, const Tensor& x) const {
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(x.dtype(), x.shape()));
    const absl::Span<const float> values = x.span<float>();
    const tensord::MutexLock lock(mu_);
    if (average_.empty()) average_.resize(values.size());
    if (values.size() != average_.size()) {
      return tensord::InvalidArgument("Want ", average_.size(), " values, got ", values.size());
    }
    for (size_t i = 0; i < values.size(); ++i) {
      average_[i] = decay_ * average_[i] + (1 - decay_) * values[i];
      result.mutable_data<float>()[i] = average_[i];
    }
    return result;
  }

 private:
  const float decay_;
  mutable tensord::Mutex mu_;
  mutable std::vector<float> average_ ABSL_GUARDED_BY(mu_);
};

TENSORD_REGISTER_OP(MovingAverage,
                    "MovingAverage(x: float) -> (average: float) {decay: float = 0.9} stateful");

}  // namespace
