#ifndef TENSORD_LIB_KERNELS_STATE_DUAL_LOSS_H_
#define TENSORD_LIB_KERNELS_STATE_DUAL_LOSS_H_

#include <string_view>

#include "tensord/platform/status.h"

namespace tensord {

// A loss of a linear model and its convex conjugate, for an example of weight one (Shalev-Shwartz
// and Zhang, 2013). `score` is the model's output, and `dual` the example's dual variable.
class DualLoss {
 public:
  // One of the values of the attr `loss_type`.
  explicit DualLoss(std::string_view name);

  // The label that the other methods take: a classifier's 0 becomes -1.
  absl::StatusOr<double> ReadLabel(float label) const;

  double Primal(double label, double score) const;
  double Dual(double label, double dual) const;
  // The derivative of Primal by the score, and one over the bound on its second.
  double Slope(double label, double score) const;
  double smoothness() const;

  // The best dual variable, if the score changes by `reach` times as much as that does.
  double Ascend(double label, double score, double dual, double reach) const;

 private:
  enum class Kind { kLogistic, kSquared, kHinge, kSmoothHinge, kPoisson };

  Kind kind_ = Kind::kLogistic;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_DUAL_LOSS_H_
