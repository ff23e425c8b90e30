#ifndef TENSORD_LIB_KERNELS_STRINGS_HASH_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_HASH_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Hash buckets and fingerprints, equal to stock's bit for bit.
void RegisterHashOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_HASH_OPS_H_
