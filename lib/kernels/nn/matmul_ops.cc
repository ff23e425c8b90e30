#include "tensord/lib/kernels/nn/matmul_ops.h"

#include <string_view>

#include "absl/strings/match.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/nn/fused_ops.h"
#include "tensord/lib/kernels/nn/matmul.h"
#include "tensord/lib/kernels/nn/tiled_matmul.h"
#include "tensord/lib/kernels/nn/working_form.h"

namespace tensord {
namespace {

// What an op allows before the last two axes.
enum class Batches { kNone, kEqual, kBroadcast };

Batches BatchesOf(std::string_view op) {
  if (!absl::StrContains(op, "Batch")) return Batches::kNone;
  return absl::EndsWith(op, "MatMul") ? Batches::kEqual : Batches::kBroadcast;
}

DataType ResultType(const Attrs& attrs) {
  if (attrs.op() == "SparseMatMul") return DataType::kFloat;
  return attrs.Type(attrs.op() == "BatchMatMulV3" ? "Tout" : "T");
}

class MatMul {
 public:
  explicit MatMul(const Attrs& attrs)
      : batches_(BatchesOf(attrs.op())), dtype_(ResultType(attrs)), fused_(attrs) {
    options_ = batches_ == Batches::kNone
                   ? MatMulOptions{attrs.Bool("transpose_a"), attrs.Bool("transpose_b")}
                   : MatMulOptions{attrs.Bool("adj_x"), attrs.Bool("adj_y"), /*conjugate=*/true};
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& a, const Tensor& b) const {
    RETURN_IF_ERROR(CheckBatches(a.shape(), b.shape()));
    if (fused_.empty()) return MultiplyInTiles(context, a, b, options_, dtype_);
    const DataType working = WorkingType(dtype_);
    ASSIGN_OR_RETURN(const Tensor x, CastTensor(a, working, context.pool()));
    ASSIGN_OR_RETURN(const Tensor y, CastTensor(b, working, context.pool()));
    ASSIGN_OR_RETURN(Tensor product, MultiplyMatrices(context, x, y, options_));
    RETURN_IF_ERROR(fused_.Apply(context, context.inputs().subspan(2), DataFormat(), product));
    return CastTensor(product, dtype_, context.pool());
  }

 private:
  absl::Status CheckBatches(const Shape& a, const Shape& b) const {
    if (batches_ == Batches::kNone && (a.rank() != 2 || b.rank() != 2)) {
      return InvalidArgument("want two matrices, got shapes ", a, " and ", b);
    }
    if (batches_ == Batches::kEqual && a.rank() >= 2 && b.rank() >= 2 &&
        a.Sub(0, a.rank() - 2) != b.Sub(0, b.rank() - 2)) {
      return InvalidArgument("want equal batch dimensions, got shapes ", a, " and ", b);
    }
    return absl::OkStatus();
  }

  Batches batches_;
  DataType dtype_;
  MatMulOptions options_;
  FusedOps fused_;
};

}  // namespace

void RegisterMatMulOps(OpRegistry& ops) {
  // The attrs of SparseMatMul only hint that a dense operand has many zeros.
  for (const char* op : {"MatMul", "SparseMatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3",
                         "_FusedMatMul", "_MklMatMul", "_MklBatchMatMul", "_MklBatchMatMulV2",
                         "_MklNativeFusedMatMul", "_MklFusedBatchMatMulV2"}) {
    ops.Add<MatMul>(op);
  }
}

}  // namespace tensord
