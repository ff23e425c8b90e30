#ifndef TENSORD_LIB_KERNELS_EMBEDDING_EMBEDDING_OPS_H_
#define TENSORD_LIB_KERNELS_EMBEDDING_EMBEDDING_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The private ops that the graph passes put into embedding lookups.
void RegisterEmbeddingOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_EMBEDDING_EMBEDDING_OPS_H_
