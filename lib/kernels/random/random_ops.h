// Every random op, stateful and stateless.
#ifndef TENSORD_LIB_KERNELS_RANDOM_RANDOM_OPS_H_
#define TENSORD_LIB_KERNELS_RANDOM_RANDOM_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterRandomOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_RANDOM_OPS_H_
