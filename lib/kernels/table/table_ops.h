#ifndef TENSORD_LIB_KERNELS_TABLE_TABLE_OPS_H_
#define TENSORD_LIB_KERNELS_TABLE_TABLE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops of tf.lookup.
void RegisterTableOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_TABLE_TABLE_OPS_H_
