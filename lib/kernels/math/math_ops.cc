#include "tensord/lib/kernels/math/math_ops.h"

#include "tensord/lib/kernels/math/bias_ops.h"
#include "tensord/lib/kernels/math/broadcast_ops.h"
#include "tensord/lib/kernels/math/check_numerics_ops.h"
#include "tensord/lib/kernels/math/complex_ops.h"
#include "tensord/lib/kernels/math/conversion_ops.h"
#include "tensord/lib/kernels/math/elementwise_ops.h"
#include "tensord/lib/kernels/math/fourier_ops.h"
#include "tensord/lib/kernels/math/quantize_ops.h"
#include "tensord/lib/kernels/math/ranking_ops.h"
#include "tensord/lib/kernels/math/reduction_ops.h"
#include "tensord/lib/kernels/math/scan_ops.h"
#include "tensord/lib/kernels/math/search_ops.h"
#include "tensord/lib/kernels/math/segment_ops.h"
#include "tensord/lib/kernels/math/select_ops.h"
#include "tensord/lib/kernels/math/softmax_ops.h"

namespace tensord {

void RegisterMathOps(OpRegistry& ops) {
  RegisterBiasOps(ops);
  RegisterBroadcastOps(ops);
  RegisterCheckNumericsOps(ops);
  RegisterComplexOps(ops);
  RegisterConversionOps(ops);
  RegisterElementwiseOps(ops);
  RegisterFourierOps(ops);
  RegisterQuantizeOps(ops);
  RegisterRankingOps(ops);
  RegisterReductionOps(ops);
  RegisterScanOps(ops);
  RegisterSearchOps(ops);
  RegisterSegmentOps(ops);
  RegisterSelectOps(ops);
  RegisterSoftmaxOps(ops);
}

}  // namespace tensord
