#ifndef TENSORD_LIB_KERNELS_IMAGE_GLIMPSE_OPS_H_
#define TENSORD_LIB_KERNELS_IMAGE_GLIMPSE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Cutting a window out of each image, with noise where it juts out.
void RegisterGlimpseOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_GLIMPSE_OPS_H_
