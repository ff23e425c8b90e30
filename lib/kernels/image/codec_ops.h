#ifndef TENSORD_LIB_KERNELS_IMAGE_CODEC_OPS_H_
#define TENSORD_LIB_KERNELS_IMAGE_CODEC_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Decoding JPEG, PNG, GIF and BMP, and encoding the first two.
void RegisterImageCodecOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_CODEC_OPS_H_
