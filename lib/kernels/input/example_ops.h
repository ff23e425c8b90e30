#ifndef TENSORD_LIB_KERNELS_INPUT_EXAMPLE_OPS_H_
#define TENSORD_LIB_KERNELS_INPUT_EXAMPLE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Each version of ParseExample and ParseSequenceExample, single and batched.
void RegisterExampleOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_EXAMPLE_OPS_H_
