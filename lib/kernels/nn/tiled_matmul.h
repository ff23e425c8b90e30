// Matrix products of any numeric type. Operands that are not of a working type (working_form.h) are
// widened a tile at a time, so that no second copy of either is needed.
#ifndef TENSORD_LIB_KERNELS_NN_TILED_MATMUL_H_
#define TENSORD_LIB_KERNELS_NN_TILED_MATMUL_H_

#include "tensord/lib/framework/context.h"
#include "tensord/lib/kernels/nn/matmul.h"

namespace tensord {

// As MultiplyMatrices, with a result of `dtype`. The sums are in its working type, and are rounded
// to it once.
absl::StatusOr<Tensor> MultiplyInTiles(Context& context, const Tensor& a, const Tensor& b,
                                       MatMulOptions options, DataType dtype);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_TILED_MATMUL_H_
