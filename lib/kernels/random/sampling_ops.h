// Ops that choose at random from their input: shuffles and Multinomial.
#ifndef TENSORD_LIB_KERNELS_RANDOM_SAMPLING_OPS_H_
#define TENSORD_LIB_KERNELS_RANDOM_SAMPLING_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterSamplingOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_SAMPLING_OPS_H_
