// QuantizeV2 and Dequantize, which convert between floats and the quantized types.
#ifndef TENSORD_LIB_KERNELS_MATH_QUANTIZE_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_QUANTIZE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterQuantizeOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_QUANTIZE_OPS_H_
