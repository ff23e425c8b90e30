#ifndef TENSORD_LIB_KERNELS_IMAGE_DRAWING_OPS_H_
#define TENSORD_LIB_KERNELS_IMAGE_DRAWING_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Drawing the outlines of boxes on images.
void RegisterDrawingOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_DRAWING_OPS_H_
