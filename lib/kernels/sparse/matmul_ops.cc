#include "tensord/lib/kernels/sparse/matmul_ops.h"

#include <complex>
#include <cstdint>
#include <utility>

#include "tensord/lib/framework/prefetch.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/widen.h"
#include "tensord/lib/kernels/math/wrapping.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

// Each shard reads all the indices, which pays only if the rows are long.
constexpr int64_t kWidthWorthSharing = 32;
constexpr double kNanosPerProduct = 0.2;
// The compiler turns a loop into vector code only if it is of fixed length and reads all first.
constexpr int64_t kBlock = 8;

// Entry (m, k) of the sparse matrix adds its multiple of row k of `b` to row m of the product.
struct SparseProduct {
  const int64_t* m;  // Every second element, as for `k`.
  const int64_t* k;
  const Tensor& values;
  const Tensor& b;
  Tensor& product;
};

template <typename T, typename Stored>
void AddMultiple(T factor, const Stored* row, int64_t width, T* sum) {
  const auto added = [=](int64_t i) { return kAdd(sum[i], kMultiply(factor, Widen(row[i]))); };
  int64_t i = 0;
  for (; i + kBlock <= width; i += kBlock) {
    T block[kBlock];
#pragma GCC unroll 8
    for (int64_t lane = 0; lane < kBlock; ++lane) block[lane] = added(i + lane);
#pragma GCC unroll 8
    for (int64_t lane = 0; lane < kBlock; ++lane) sum[i + lane] = block[lane];
  }
  for (; i < width; ++i) sum[i] = added(i);
}

// The product has the compute type.
template <typename Stored>
void MultiplyRows(const SparseProduct& operands, int64_t first_row, int64_t end_row) {
  using T = WideType<Stored>;
  const int64_t size = operands.values.num_elements();
  const int64_t width = operands.b.dim(1);
  const Stored* const values = operands.values.data<Stored>();
  const Stored* const b = operands.b.data<Stored>();
  T* const product = operands.product.mutable_data<T>();
  for (int64_t entry = 0; entry < size; ++entry) {
    const int64_t row = operands.m[2 * entry];
    if (row < first_row || row >= end_row) continue;
    if (entry + kPrefetchRows < size) {
      __builtin_prefetch(b + operands.k[2 * (entry + kPrefetchRows)] * width);
    }
    AddMultiple(Widen(values[entry]), b + operands.k[2 * entry] * width, width,
                product + row * width);
  }
}

absl::StatusOr<Tensor> Conjugated(const Tensor& tensor) {
  if (!TypeSet(kComplexTypes).contains(tensor.dtype())) return tensor;
  ASSIGN_OR_RETURN(Tensor result, tensor.Clone());
  RETURN_IF_ERROR(VisitType(kComplexTypes, tensor.dtype(), [&](auto tag) {
    for (auto& element : result.mutable_span<TypeOf<decltype(tag)>>()) element = std::conj(element);
  }));
  return result;
}

absl::Status CheckAxis(const SparseTensor& a, int axis, const char* name) {
  const int64_t limit = a.shape()[axis];
  for (int64_t entry = 0; entry < a.size(); ++entry) {
    const int64_t at = a.index(entry)[axis];
    if (InRange(at, limit)) continue;
    return InvalidArgument(name, " (", at, ") from index[", entry, ",", axis,
                           "] out of bounds (>=", limit, ")");
  }
  return absl::OkStatus();
}

struct SparseTensorDenseMatMul {
  explicit SparseTensorDenseMatMul(const Attrs& attrs)
      : adjoint_a(attrs.Bool("adjoint_a")), adjoint_b(attrs.Bool("adjoint_b")) {
    attrs.Reject(VisitType(kFloatTypes | kComplexTypes | Types<int32_t>(), ElementType(attrs),
                           [&](auto tag) { multiply = MultiplyRows<TypeOf<decltype(tag)>>; }));
  }

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const SparseTensor a, SparseTensor::FromInputs(context, 0));
    Tensor b = context.input(3);
    const int m = adjoint_a ? 1 : 0;
    const int k = 1 - m;
    if (a.rank() != 2 || b.rank() != 2 || a.shape()[k] != b.dim(adjoint_b ? 1 : 0)) {
      return InvalidArgument("Cannot multiply A and B: want matrices whose inner dimensions match,",
                             " got ", a.shape(), adjoint_a ? " (adjoint)" : "", " and ", b.shape(),
                             adjoint_b ? " (adjoint)" : "");
    }
    const int64_t rows = a.shape()[m];
    const int64_t width = b.dim(adjoint_b ? 0 : 1);
    ASSIGN_OR_RETURN(Tensor product, Tensor::Zeros(ComputeType(b.dtype()), {rows, width}));
    if (product.num_elements() == 0 || b.num_elements() == 0) {
      return CastTensor(product, b.dtype(), context.pool());
    }
    RETURN_IF_ERROR(CheckAxis(a, k, "k"));
    RETURN_IF_ERROR(CheckAxis(a, m, "m"));
    ASSIGN_OR_RETURN(const Tensor values, adjoint_a ? Conjugated(a.values()) : a.values());
    if (adjoint_b) {
      ASSIGN_OR_RETURN(b, Extract(context, b, Layout(b.shape()).Permute({1, 0})));
      ASSIGN_OR_RETURN(b, Conjugated(b));
    }
    const SparseProduct operands = {a.index(0) + m, a.index(0) + k, values, b, product};
    const double products = static_cast<double>(a.size()) * static_cast<double>(width);
    const double nanos = width < kWidthWorthSharing ? 0 : kNanosPerProduct * products;
    context.pool().ParallelFor(rows, nanos / static_cast<double>(rows),
                               [&](int64_t begin, int64_t end) { multiply(operands, begin, end); });
    return CastTensor(product, b.dtype(), context.pool());
  }

  bool adjoint_a;
  bool adjoint_b;
  void (*multiply)(const SparseProduct&, int64_t, int64_t) = nullptr;
};

}  // namespace

void RegisterSparseMatMulOps(OpRegistry& ops) {
  ops.Add<SparseTensorDenseMatMul>("SparseTensorDenseMatMul",
                                   kFloatTypes | kComplexTypes | Types<int32_t>());
}

}  // namespace tensord
