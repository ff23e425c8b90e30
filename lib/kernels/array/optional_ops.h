#ifndef TENSORD_LIB_KERNELS_ARRAY_OPTIONAL_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_OPTIONAL_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops of tf.experimental.Optional, in which an If also keeps values for its gradient.
void RegisterOptionalOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_OPTIONAL_OPS_H_
