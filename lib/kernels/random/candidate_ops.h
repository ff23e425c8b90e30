// The candidate samplers of sampled softmax and noise-contrastive estimation.
#ifndef TENSORD_LIB_KERNELS_RANDOM_CANDIDATE_OPS_H_
#define TENSORD_LIB_KERNELS_RANDOM_CANDIDATE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterCandidateOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_CANDIDATE_OPS_H_
