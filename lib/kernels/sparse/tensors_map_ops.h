#ifndef TENSORD_LIB_KERNELS_SPARSE_TENSORS_MAP_OPS_H_
#define TENSORD_LIB_KERNELS_SPARSE_TENSORS_MAP_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Parks sparse tensors under integer handles, which is how they pass through queues.
void RegisterSparseTensorsMapOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_TENSORS_MAP_OPS_H_
