#ifndef TENSORD_LIB_KERNELS_NN_LSTM_OPS_H_
#define TENSORD_LIB_KERNELS_NN_LSTM_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// An LSTM as one op, for a step or for a whole sequence, and its gradients.
void RegisterLstmOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_LSTM_OPS_H_
