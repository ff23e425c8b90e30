#ifndef TENSORD_LIB_KERNELS_NN_QUANTIZE_DEQUANTIZE_OPS_H_
#define TENSORD_LIB_KERNELS_NN_QUANTIZE_DEQUANTIZE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// QuantizeAndDequantize*: rounding floats to levels that are symmetric about zero.
void RegisterQuantizeDequantizeOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_QUANTIZE_DEQUANTIZE_OPS_H_
