#ifndef TENSORD_LIB_KERNELS_SPARSE_SERIALIZATION_OPS_H_
#define TENSORD_LIB_KERNELS_SPARSE_SERIALIZATION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Sparse tensors to and from strings and variants, singly or in batches.
void RegisterSparseSerializationOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_SERIALIZATION_OPS_H_
