#ifndef TENSORD_LIB_KERNELS_STORAGE_DEBUG_OPS_H_
#define TENSORD_LIB_KERNELS_STORAGE_DEBUG_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// DebugIdentityV2 and DebugNumericSummaryV2, which enable_dump_debug_info adds to a graph.
void RegisterDebugOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_DEBUG_OPS_H_
