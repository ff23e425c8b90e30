// The ops behind tf.random.Generator, whose state is a variable.
#ifndef TENSORD_LIB_KERNELS_RANDOM_GENERATOR_OPS_H_
#define TENSORD_LIB_KERNELS_RANDOM_GENERATOR_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterGeneratorOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_GENERATOR_OPS_H_
