#ifndef TENSORD_LIB_KERNELS_NN_FAKE_QUANT_OPS_H_
#define TENSORD_LIB_KERNELS_NN_FAKE_QUANT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// FakeQuantWithMinMax*: rounding floats to the levels of a range, for quantization-aware training.
void RegisterFakeQuantOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_FAKE_QUANT_OPS_H_
