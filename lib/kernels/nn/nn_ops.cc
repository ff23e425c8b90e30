#include "tensord/lib/kernels/nn/nn_ops.h"

#include "tensord/lib/kernels/nn/approx_top_k_ops.h"
#include "tensord/lib/kernels/nn/clustering_ops.h"
#include "tensord/lib/kernels/nn/conv_ops.h"
#include "tensord/lib/kernels/nn/ctc_ops.h"
#include "tensord/lib/kernels/nn/dilation_ops.h"
#include "tensord/lib/kernels/nn/edit_distance_ops.h"
#include "tensord/lib/kernels/nn/fake_quant_ops.h"
#include "tensord/lib/kernels/nn/fractional_pooling_ops.h"
#include "tensord/lib/kernels/nn/gru_ops.h"
#include "tensord/lib/kernels/nn/isotonic_ops.h"
#include "tensord/lib/kernels/nn/lrn_ops.h"
#include "tensord/lib/kernels/nn/lstm_ops.h"
#include "tensord/lib/kernels/nn/matmul_ops.h"
#include "tensord/lib/kernels/nn/normalization_ops.h"
#include "tensord/lib/kernels/nn/pooling_ops.h"
#include "tensord/lib/kernels/nn/quantize_dequantize_ops.h"

namespace tensord {

void RegisterNnOps(OpRegistry& ops) {
  RegisterApproxTopKOps(ops);
  RegisterClusteringOps(ops);
  RegisterConvOps(ops);
  RegisterCtcOps(ops);
  RegisterDilationOps(ops);
  RegisterEditDistanceOps(ops);
  RegisterFakeQuantOps(ops);
  RegisterFractionalPoolingOps(ops);
  RegisterGruOps(ops);
  RegisterIsotonicOps(ops);
  RegisterLrnOps(ops);
  RegisterLstmOps(ops);
  RegisterMatMulOps(ops);
  RegisterNormalizationOps(ops);
  RegisterPoolingOps(ops);
  RegisterQuantizeDequantizeOps(ops);
}

}  // namespace tensord
