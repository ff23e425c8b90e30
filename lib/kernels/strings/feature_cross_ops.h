#ifndef TENSORD_LIB_KERNELS_STRINGS_FEATURE_CROSS_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_FEATURE_CROSS_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The crosses of sparse, ragged and dense features.
void RegisterFeatureCrossOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_FEATURE_CROSS_OPS_H_
