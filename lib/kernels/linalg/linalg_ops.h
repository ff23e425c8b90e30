// Every op of linear algebra but the matrix products, which are in nn/.
#ifndef TENSORD_LIB_KERNELS_LINALG_LINALG_OPS_H_
#define TENSORD_LIB_KERNELS_LINALG_LINALG_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterLinalgOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_LINALG_OPS_H_
