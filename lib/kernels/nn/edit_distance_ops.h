#ifndef TENSORD_LIB_KERNELS_NN_EDIT_DISTANCE_OPS_H_
#define TENSORD_LIB_KERNELS_NN_EDIT_DISTANCE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The Levenshtein distance between the sequences of two sparse tensors.
void RegisterEditDistanceOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_EDIT_DISTANCE_OPS_H_
