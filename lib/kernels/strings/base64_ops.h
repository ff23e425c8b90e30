#ifndef TENSORD_LIB_KERNELS_STRINGS_BASE64_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_BASE64_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Base64 with the web-safe alphabet.
void RegisterBase64Ops(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_BASE64_OPS_H_
