#ifndef TENSORD_LIB_KERNELS_IMAGE_CROP_OPS_H_
#define TENSORD_LIB_KERNELS_IMAGE_CROP_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// CropAndResize and its gradients.
void RegisterCropOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_CROP_OPS_H_
