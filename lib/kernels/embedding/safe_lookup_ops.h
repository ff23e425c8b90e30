#ifndef TENSORD_LIB_KERNELS_EMBEDDING_SAFE_LOOKUP_OPS_H_
#define TENSORD_LIB_KERNELS_EMBEDDING_SAFE_LOOKUP_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// What is left of the nodes around the lookup of safe_embedding_lookup_sparse: see safe_lookups.h.
void RegisterSafeLookupOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_EMBEDDING_SAFE_LOOKUP_OPS_H_
