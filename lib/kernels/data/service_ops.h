#ifndef TENSORD_LIB_KERNELS_DATA_SERVICE_OPS_H_
#define TENSORD_LIB_KERNELS_DATA_SERVICE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops that give a dataset to the tf.data service, and read it from there.
void RegisterServiceOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_SERVICE_OPS_H_
