#ifndef TENSORD_LIB_KERNELS_IMAGE_COLOR_OPS_H_
#define TENSORD_LIB_KERNELS_IMAGE_COLOR_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Converting between RGB and HSV, and adjusting hue, saturation and contrast.
void RegisterColorOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_COLOR_OPS_H_
