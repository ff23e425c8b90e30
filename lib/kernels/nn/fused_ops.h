#ifndef TENSORD_LIB_KERNELS_NN_FUSED_OPS_H_
#define TENSORD_LIB_KERNELS_NN_FUSED_OPS_H_

#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/kernels/math/activation.h"
#include "tensord/lib/kernels/nn/working_form.h"
#include "tensord/platform/status.h"

namespace tensord {

// What a fused op does to a product or a convolution, by its attr `fused_ops`: any series of
// BiasAdd, FusedBatchNorm, Add and Mul, then at most one activation. Without the attr, nothing
// but the bias that the op's name may promise.
class FusedOps {
 public:
  explicit FusedOps(const Attrs& attrs);

  bool empty() const { return steps_.empty() && !activates_; }

  // Changes a float result in the working form, in place. `args` are the steps' operands, in order,
  // as the op received them.
  absl::Status Apply(Context& context, absl::Span<const Tensor> args, DataFormat format,
                     Tensor& result) const;

 private:
  enum class Step { kBiasAdd, kBatchNorm, kAdd, kMul };

  std::vector<Step> steps_;
  int num_args_ = 0;
  float epsilon_ = 0;
  bool activates_ = false;
  Activation activation_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_FUSED_OPS_H_
