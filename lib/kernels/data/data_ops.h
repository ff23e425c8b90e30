#ifndef TENSORD_LIB_KERNELS_DATA_DATA_OPS_H_
#define TENSORD_LIB_KERNELS_DATA_DATA_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// All of tf.data but the datasets that read or parse files.
void RegisterDataOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_DATA_OPS_H_
