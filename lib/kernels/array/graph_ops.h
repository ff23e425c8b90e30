#ifndef TENSORD_LIB_KERNELS_ARRAY_GRAPH_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_GRAPH_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that move no data: constants, placeholders, and the many names of the identity.
void RegisterGraphOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_GRAPH_OPS_H_
