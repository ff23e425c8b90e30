#ifndef TENSORD_LIB_KERNELS_MATH_REDUCER_H_
#define TENSORD_LIB_KERNELS_MATH_REDUCER_H_

#include <bitset>
#include <cstdint>

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/math/row.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

enum class Reduction : uint8_t { kSum, kProduct, kMax, kMin, kAll, kAny };

using AxisSet = std::bitset<Shape::kMaxRank>;

// Combines many elements into few. Long reductions are trees, which keeps sums accurate, and the
// tree depends on the shape alone, so a result does not change with the number of threads.
class Reducer {
 public:
  // Tensors have the compute type of `dtype`, on which the reduction must be defined.
  Reducer(Reduction reduction, DataType dtype);

  // The binary op.
  const Mapping& combine() const { return combine_; }
  bool sums_floats() const { return reduction_ == Reduction::kSum && dtype_ == DataType::kFloat; }

  // A scalar: the reduction of nothing.
  Tensor Identity() const;
  // The same, with the largest finite number for infinity.
  Tensor FiniteIdentity() const;

  // `shape` is that of `tensor` with `axes` removed or set to 1. The two may share elements.
  absl::StatusOr<Tensor> Reduce(const Tensor& tensor, const AxisSet& axes, const Shape& shape,
                                ThreadPool& pool) const;

  // For a sum of floats: reduces their squares, to a scalar.
  absl::StatusOr<Tensor> ReduceSquares(const Tensor& tensor, ThreadPool& pool) const;

 private:
  // A tensor seen as three axes, of which the middle one is reduced.
  struct View {
    int64_t outer;
    int64_t length;
    int64_t inner;
  };

  Tensor MakeIdentity(bool is_finite) const;
  absl::StatusOr<Tensor> ReduceView(const Tensor& tensor, View view, const Shape& shape,
                                    FoldFunction first_fold, ThreadPool& pool) const;
  void ReduceColumns(const char* in, int64_t rows, int64_t columns, int64_t row_bytes,
                     char* out) const;

  Reduction reduction_;
  DataType dtype_;
  int64_t element_size_;
  Mapping combine_;
};

// Divides `count` elements of a compute type. For integers the divisor is whole and not zero.
void DivideElements(DataType dtype, void* elements, int64_t count, double divisor);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_REDUCER_H_
