#ifndef TENSORD_LIB_KERNELS_STRINGS_SCRIPT_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_SCRIPT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// UnicodeScript.
void RegisterScriptOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_SCRIPT_OPS_H_
