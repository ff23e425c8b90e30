#ifndef TENSORD_LIB_KERNELS_ARRAY_LOGGING_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_LOGGING_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that report on a running step: Assert, Print, PrintV2 and Timestamp.
void RegisterLoggingOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_LOGGING_OPS_H_
