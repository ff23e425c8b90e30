#include "tensord/lib/kernels/image/image_ops.h"

#include "tensord/lib/kernels/image/codec_ops.h"
#include "tensord/lib/kernels/image/color_ops.h"
#include "tensord/lib/kernels/image/crop_ops.h"
#include "tensord/lib/kernels/image/distorted_box_ops.h"
#include "tensord/lib/kernels/image/drawing_ops.h"
#include "tensord/lib/kernels/image/glimpse_ops.h"
#include "tensord/lib/kernels/image/resize_ops.h"
#include "tensord/lib/kernels/image/suppression_ops.h"
#include "tensord/lib/kernels/image/transform_ops.h"

namespace tensord {

void RegisterImageOps(OpRegistry& ops) {
  RegisterColorOps(ops);
  RegisterCropOps(ops);
  RegisterDistortedBoxOps(ops);
  RegisterDrawingOps(ops);
  RegisterGlimpseOps(ops);
  RegisterImageCodecOps(ops);
  RegisterImageTransformOps(ops);
  RegisterResizeOps(ops);
  RegisterSuppressionOps(ops);
}

}  // namespace tensord
