#include "tensord/lib/kernels/nn/matmul.h"

#include <algorithm>
#include <complex>
#include <type_traits>
#include <utility>

#include "tensord/lib/kernels/nn/double_gemm.h"
#include "tensord/lib/kernels/nn/gemm_shape.h"
#include "tensord/lib/kernels/nn/large_gemm.h"
#include "tensord/lib/kernels/nn/onednn.h"
#include "tensord/lib/kernels/nn/small_gemm.h"
#include "tensord/lib/kernels/nn/thin_gemm.h"
#include "tensord/lib/kernels/nn/working_form.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

constexpr double kFloatNanosPerProduct = 0.02;
constexpr double kPlainNanosPerProduct = 0.3;
constexpr double kNanosPerMatrix = 30;

// The matrices of one call. `batch` is the broadcast of the two operands' batch shapes.
struct Batch {
  template <typename T>
  const T* a_matrix(int64_t i) const {
    return a.data<T>() + BroadcastSource(a_batch, batch, i) * gemm.m * gemm.k;
  }
  template <typename T>
  const T* b_matrix(int64_t i) const {
    return b.data<T>() + BroadcastSource(b_batch, batch, i) * gemm.k * gemm.n;
  }
  Shape ProductShape() const {
    Shape shape = batch;
    shape.Append(gemm.m);
    shape.Append(gemm.n);
    return shape;
  }

  const Tensor& a;
  const Tensor& b;
  GemmShape gemm;
  Shape a_batch;
  Shape b_batch;
  Shape batch;
  int64_t size = 0;
};

template <typename T>
T Element(const T* matrix, int64_t row, int64_t column, int64_t rows, int64_t columns,
          bool transposed, bool conjugate) {
  if (!transposed) return matrix[row * columns + column];
  const T value = matrix[column * rows + row];
  if constexpr (std::is_same_v<T, Complex128>) return conjugate ? std::conj(value) : value;
  return value;
}

// Rows [begin, end) of one product. A panel of b at a time is copied, so that the inner loop runs
// over consecutive elements in the first-level cache whether or not b is transposed.
template <typename T>
void MultiplyRows(const GemmShape& shape, bool conjugate, const T* a, const T* b, int64_t begin,
                  int64_t end, T* c) {
  constexpr int64_t kDepth = 16;
  constexpr int64_t kWidth = 1024 / sizeof(T);
  const auto [m, n, k, transpose_a, transpose_b] = shape;
  T panel[kDepth][kWidth];
  std::fill(c + begin * n, c + end * n, T(0));
  for (int64_t left = 0; left < n; left += kWidth) {
    const int64_t width = std::min(kWidth, n - left);
    for (int64_t top = 0; top < k; top += kDepth) {
      const int64_t depth = std::min(kDepth, k - top);
      for (int64_t p = 0; p < depth; ++p) {
        for (int64_t j = 0; j < width; ++j) {
          panel[p][j] = Element(b, top + p, left + j, k, n, transpose_b, conjugate);
        }
      }
      for (int64_t i = begin; i < end; ++i) {
        T* const sums = c + i * n + left;
        for (int64_t p = 0; p < depth; ++p) {
          const T factor = Element(a, i, top + p, m, k, transpose_a, conjugate);
#pragma omp simd
          for (int64_t j = 0; j < width; ++j) sums[j] += factor * panel[p][j];
        }
      }
    }
  }
}

template <typename T>
void MultiplyPlainly(ThreadPool& pool, const Batch& batch, bool conjugate, T* c) {
  const GemmShape& gemm = batch.gemm;
  const double nanos_per_row = kPlainNanosPerProduct * static_cast<double>(gemm.n * gemm.k);
  pool.ParallelFor(batch.size * gemm.m, nanos_per_row, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin / gemm.m; i * gemm.m < end; ++i) {
      const T* const a = batch.a_matrix<T>(i);
      const T* const b = batch.b_matrix<T>(i);
      const int64_t first = std::max<int64_t>(begin - i * gemm.m, 0);
      const int64_t last = std::min(end - i * gemm.m, gemm.m);
      if constexpr (std::is_same_v<T, double>) {
        DoubleGemm(gemm, a, b, first, last, c + i * gemm.m * gemm.n);
      } else {
        MultiplyRows(gemm, conjugate, a, b, first, last, c + i * gemm.m * gemm.n);
      }
    }
  });
}

absl::Status MultiplyFloats(ThreadPool& pool, const Batch& batch, float* c) {
  const GemmShape& gemm = batch.gemm;
  const double nanos = kNanosPerMatrix + kFloatNanosPerProduct * gemm.products();
  const auto multiply = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const auto* const a = batch.a_matrix<float>(i);
      const auto* const b = batch.b_matrix<float>(i);
      float* const product = c + i * gemm.m * gemm.n;
      if (IsSmall(gemm)) {
        SmallGemm(gemm, a, b, product);
      } else if (IsThin(gemm)) {
        RETURN_IF_ERROR(ThinGemm(pool, gemm, a, b, product));
      } else {
        RETURN_IF_ERROR(LargeGemm(DnnlThreads::For(pool, nanos), gemm, a, b, product));
      }
    }
    return absl::OkStatus();
  };
  // Threads take whole matrices if there are enough, and otherwise share each one.
  if (batch.size < std::max(2, DnnlThreads::For(pool, nanos).count)) return multiply(0, batch.size);

  Mutex mu;
  absl::Status first_error;
  pool.ParallelFor(batch.size, nanos, [&](int64_t begin, int64_t end) {
    const absl::Status status = multiply(begin, end);
    MutexLock lock(mu);
    first_error.Update(status);
  });
  return first_error;
}

absl::StatusOr<GemmShape> MatchMatrices(const Tensor& a, const Tensor& b, MatMulOptions options) {
  if (a.rank() < 2 || b.rank() < 2) {
    return InvalidArgument("want matrices, got shapes ", a.shape(), " and ", b.shape());
  }
  const int64_t k = a.dim(a.rank() - (options.transpose_a ? 2 : 1));
  if (k != b.dim(b.rank() - (options.transpose_b ? 1 : 2))) {
    return InvalidArgument("Matrix size-incompatible: In[0]: ", a.shape(), ", In[1]: ", b.shape());
  }
  return GemmShape{a.dim(a.rank() - (options.transpose_a ? 1 : 2)),
                   b.dim(b.rank() - (options.transpose_b ? 2 : 1)), k, options.transpose_a,
                   options.transpose_b};
}

absl::Status BroadcastBatches(Batch& batch) {
  const bool a_is_longer = batch.a_batch.rank() > batch.b_batch.rank();
  const Shape& shorter = a_is_longer ? batch.b_batch : batch.a_batch;
  batch.batch = a_is_longer ? batch.a_batch : batch.b_batch;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& dim = batch.batch[batch.batch.rank() - shorter.rank() + axis];
    if (dim == 1) dim = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != dim) {
      return InvalidArgument("In[0] and In[1] must have compatible batch dimensions: ",
                             batch.a.shape(), " vs. ", batch.b.shape());
    }
  }
  batch.size = batch.batch.num_elements();
  return absl::OkStatus();
}

}  // namespace

int64_t BroadcastSource(const Shape& from, const Shape& to, int64_t index) {
  int64_t source = 0;
  int64_t stride = 1;
  for (int axis = from.rank() - 1; axis >= 0 && index > 0; --axis) {
    const int64_t dim = to[to.rank() - from.rank() + axis];
    if (from[axis] != 1) source += index % dim * stride;
    index /= dim;
    stride *= from[axis];
  }
  return source;
}

absl::StatusOr<Shape> ProductShape(const Tensor& a, const Tensor& b, MatMulOptions options) {
  ASSIGN_OR_RETURN(const GemmShape gemm, MatchMatrices(a, b, options));
  Batch batch{a, b, gemm, a.shape().Sub(0, a.rank() - 2), b.shape().Sub(0, b.rank() - 2)};
  RETURN_IF_ERROR(BroadcastBatches(batch));
  return batch.ProductShape();
}

absl::StatusOr<Tensor> MultiplyMatrices(Context& context, const Tensor& a, const Tensor& b,
                                        MatMulOptions options) {
  ASSIGN_OR_RETURN(const GemmShape gemm, MatchMatrices(a, b, options));
  Batch batch{a, b, gemm, a.shape().Sub(0, a.rank() - 2), b.shape().Sub(0, b.rank() - 2)};
  RETURN_IF_ERROR(BroadcastBatches(batch));
  Shape shape = batch.ProductShape();
  if (a.num_elements() == 0 || b.num_elements() == 0) {
    return Tensor::Zeros(a.dtype(), std::move(shape));
  }
  ASSIGN_OR_RETURN(Tensor c, context.Allocate(a.dtype(), std::move(shape)));

  // Matrices that all meet the same b are one tall matrix.
  if (!gemm.transpose_a && b.num_elements() == gemm.k * gemm.n) {
    batch.gemm.m *= std::exchange(batch.size, 1);
  }
  if (a.dtype() == DataType::kFloat) {
    RETURN_IF_ERROR(MultiplyFloats(context.pool(), batch, c.mutable_data<float>()));
    return c;
  }
  RETURN_IF_ERROR(VisitType(Types<double, int64_t, Complex128>(), a.dtype(), [&](auto tag) {
    using T = WrappingType<TypeOf<decltype(tag)>>;
    MultiplyPlainly(context.pool(), batch, options.conjugate, c.mutable_data<T>());
  }));
  return c;
}

}  // namespace tensord
