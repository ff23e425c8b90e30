#include "tensord/lib/kernels/random/random_ops.h"

#include "tensord/lib/kernels/random/distribution_ops.h"
#include "tensord/lib/kernels/random/sampling_ops.h"

namespace tensord {

void RegisterRandomOps(OpRegistry& ops) {
  RegisterDistributionOps(ops);
  RegisterSamplingOps(ops);
}

}  // namespace tensord
