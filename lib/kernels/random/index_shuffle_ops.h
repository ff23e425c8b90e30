// RandomIndexShuffle.
#ifndef TENSORD_LIB_KERNELS_RANDOM_INDEX_SHUFFLE_OPS_H_
#define TENSORD_LIB_KERNELS_RANDOM_INDEX_SHUFFLE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterIndexShuffleOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_INDEX_SHUFFLE_OPS_H_
