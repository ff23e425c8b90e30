#ifndef TENSORD_LIB_KERNELS_IMAGE_DISTORTED_BOX_OPS_H_
#define TENSORD_LIB_KERNELS_IMAGE_DISTORTED_BOX_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Choosing a random crop that covers enough of an object. A seed gives the crop that stock gives.
void RegisterDistortedBoxOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_DISTORTED_BOX_OPS_H_
