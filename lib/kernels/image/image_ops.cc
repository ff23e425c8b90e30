#include "tensord/lib/kernels/image/image_ops.h"

#include "tensord/lib/kernels/image/codec_ops.h"
#include "tensord/lib/kernels/image/color_ops.h"
#include "tensord/lib/kernels/image/resize_ops.h"

namespace tensord {

void RegisterImageOps(OpRegistry& ops) {
  RegisterColorOps(ops);
  RegisterImageCodecOps(ops);
  RegisterResizeOps(ops);
}

}  // namespace tensord
