// FFT, RFFT and their inverses, on one to three axes.
#ifndef TENSORD_LIB_KERNELS_MATH_FOURIER_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_FOURIER_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterFourierOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_FOURIER_OPS_H_
