// Samples of normal distributions that are truncated anywhere.
#ifndef TENSORD_LIB_KERNELS_RANDOM_TRUNCATED_NORMAL_OPS_H_
#define TENSORD_LIB_KERNELS_RANDOM_TRUNCATED_NORMAL_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterTruncatedNormalOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_TRUNCATED_NORMAL_OPS_H_
