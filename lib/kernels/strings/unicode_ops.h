#ifndef TENSORD_LIB_KERNELS_STRINGS_UNICODE_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_UNICODE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Decoding, encoding and transcoding Unicode.
void RegisterUnicodeOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_UNICODE_OPS_H_
