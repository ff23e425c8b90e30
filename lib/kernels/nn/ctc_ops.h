// Connectionist temporal classification: the loss, and greedy decoding.
#ifndef TENSORD_LIB_KERNELS_NN_CTC_OPS_H_
#define TENSORD_LIB_KERNELS_NN_CTC_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterCtcOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_CTC_OPS_H_
