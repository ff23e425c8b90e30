#ifndef TENSORD_LIB_KERNELS_INPUT_DECODE_OPS_H_
#define TENSORD_LIB_KERNELS_INPUT_DECODE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Strings as other things: CSV records, raw numbers, compressed bytes, tensors and JSON examples.
void RegisterDecodeOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_DECODE_OPS_H_
