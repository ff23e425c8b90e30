#include "tensord/lib/kernels/nn/nn_ops.h"

#include "tensord/lib/kernels/nn/conv_ops.h"
#include "tensord/lib/kernels/nn/ctc_ops.h"
#include "tensord/lib/kernels/nn/dilation_ops.h"
#include "tensord/lib/kernels/nn/lrn_ops.h"
#include "tensord/lib/kernels/nn/matmul_ops.h"
#include "tensord/lib/kernels/nn/normalization_ops.h"
#include "tensord/lib/kernels/nn/pooling_ops.h"

namespace tensord {

void RegisterNnOps(OpRegistry& ops) {
  RegisterConvOps(ops);
  RegisterCtcOps(ops);
  RegisterDilationOps(ops);
  RegisterLrnOps(ops);
  RegisterMatMulOps(ops);
  RegisterNormalizationOps(ops);
  RegisterPoolingOps(ops);
}

}  // namespace tensord
