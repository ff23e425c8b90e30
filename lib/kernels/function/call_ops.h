#ifndef TENSORD_LIB_KERNELS_FUNCTION_CALL_OPS_H_
#define TENSORD_LIB_KERNELS_FUNCTION_CALL_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// PartitionedCall, StatefulPartitionedCall and RemoteCall.
void RegisterCallOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_FUNCTION_CALL_OPS_H_
