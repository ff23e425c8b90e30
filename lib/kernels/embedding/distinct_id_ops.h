#ifndef TENSORD_LIB_KERNELS_EMBEDDING_DISTINCT_ID_OPS_H_
#define TENSORD_LIB_KERNELS_EMBEDDING_DISTINCT_ID_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The two ends of a lookup that fetches each of its rows once: see distinct_ids.h.
void RegisterDistinctIdOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_EMBEDDING_DISTINCT_ID_OPS_H_
