#ifndef TENSORD_LIB_KERNELS_IMAGE_CODEC_OPS_H_
#define TENSORD_LIB_KERNELS_IMAGE_CODEC_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Decoding and encoding JPEG and PNG.
void RegisterImageCodecOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_CODEC_OPS_H_
