#ifndef TENSORD_LIB_KERNELS_ARRAY_COORDINATE_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_COORDINATE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// From a dense tensor to the coordinates of its elements (Where), and back (SparseToDense).
void RegisterCoordinateOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_COORDINATE_OPS_H_
