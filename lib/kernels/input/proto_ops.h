#ifndef TENSORD_LIB_KERNELS_INPUT_PROTO_OPS_H_
#define TENSORD_LIB_KERNELS_INPUT_PROTO_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Taking fields out of protocol buffers of any type, and putting them in.
void RegisterProtoOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_PROTO_OPS_H_
