#ifndef TENSORD_LIB_KERNELS_IMAGE_TRANSFORM_OPS_H_
#define TENSORD_LIB_KERNELS_IMAGE_TRANSFORM_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Projective transforms of images, which include rotation, translation and zoom.
void RegisterImageTransformOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_TRANSFORM_OPS_H_
