#ifndef TENSORD_LIB_KERNELS_IMAGE_SUPPRESSION_OPS_H_
#define TENSORD_LIB_KERNELS_IMAGE_SUPPRESSION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Non-max suppression: keeping the best of the boxes that overlap.
void RegisterSuppressionOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_SUPPRESSION_OPS_H_
