#ifndef TENSORD_LIB_KERNELS_RAGGED_VARIANT_OPS_H_
#define TENSORD_LIB_KERNELS_RAGGED_VARIANT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ragged tensors to and from variants, as datasets and loops carry them.
void RegisterRaggedVariantOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RAGGED_VARIANT_OPS_H_
