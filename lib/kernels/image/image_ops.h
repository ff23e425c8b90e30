#ifndef TENSORD_LIB_KERNELS_IMAGE_IMAGE_OPS_H_
#define TENSORD_LIB_KERNELS_IMAGE_IMAGE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterImageOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_IMAGE_OPS_H_
