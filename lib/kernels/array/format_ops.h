#ifndef TENSORD_LIB_KERNELS_ARRAY_FORMAT_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_FORMAT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The string ops that build messages and file names: AsString, StringJoin and their kin.
void RegisterFormatOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_FORMAT_OPS_H_
