#ifndef TENSORD_LIB_KERNELS_IMAGE_RESIZE_OPS_H_
#define TENSORD_LIB_KERNELS_IMAGE_RESIZE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Resizing batches of images, and the gradients of that.
void RegisterResizeOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_RESIZE_OPS_H_
