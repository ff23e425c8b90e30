#ifndef TENSORD_LIB_KERNELS_STRINGS_FORMAT_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_FORMAT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Values as text, and numbers from it.
void RegisterFormatOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_FORMAT_OPS_H_
