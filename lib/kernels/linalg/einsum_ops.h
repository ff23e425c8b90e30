// The Einsum op, of one or two operands.
#ifndef TENSORD_LIB_KERNELS_LINALG_EINSUM_OPS_H_
#define TENSORD_LIB_KERNELS_LINALG_EINSUM_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterEinsumOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_EINSUM_OPS_H_
