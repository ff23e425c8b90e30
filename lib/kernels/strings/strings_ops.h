#ifndef TENSORD_LIB_KERNELS_STRINGS_STRINGS_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_STRINGS_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops of tf.strings, and feature crosses.
void RegisterStringsOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_STRINGS_OPS_H_
