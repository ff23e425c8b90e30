#ifndef TENSORD_LIB_KERNELS_MATH_REDUCER_H_
#define TENSORD_LIB_KERNELS_MATH_REDUCER_H_

#include <bitset>
#include <cstdint>

#include "absl/functional/function_ref.h"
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
  // How elements get into the compute type and out of it, a piece at a time. `write` may change
  // what it is given. Both are called from several threads.
  struct Conversions {
    absl::FunctionRef<void(const void* in, int64_t count, void* wide)> read;
    absl::FunctionRef<void(void* wide, int64_t count, void* out)> write;
  };

  // It works in the compute type of `dtype`, on which the reduction must be defined.
  Reducer(Reduction reduction, DataType dtype);

  // The binary op.
  const Mapping& combine() const { return combine_; }
  DataType compute_type() const;
  Reduction reduction() const { return reduction_; }
  bool sums_floats() const { return reduction_ == Reduction::kSum && dtype_ == DataType::kFloat; }

  // A scalar of the compute type: the reduction of nothing.
  Tensor Identity() const;
  // The same, with the largest finite number for infinity.
  Tensor FiniteIdentity() const;

  // `shape` is that of `tensor` with `axes` removed or set to 1. The result has the type of
  // `tensor`, and may share its elements.
  absl::StatusOr<Tensor> Reduce(const Tensor& tensor, const AxisSet& axes, const Shape& shape,
                                ThreadPool& pool) const;
  // The same with conversions other than a cast. The result is a new tensor.
  absl::StatusOr<Tensor> Reduce(const Tensor& tensor, const AxisSet& axes, const Shape& shape,
                                const Conversions& conversions, ThreadPool& pool) const;

  // For a sum of floats: reduces their squares, to a scalar of the compute type.
  absl::StatusOr<Tensor> ReduceSquares(const Tensor& tensor, ThreadPool& pool) const;

 private:
  // A tensor seen as three axes, of which the middle one is reduced.
  struct View {
    int64_t outer;
    int64_t length;
    int64_t inner;
  };

  // One pass from a tensor to a smaller one. An end without conversions has the compute type.
  struct Pass {
    FoldFunction fold;
    const Conversions* reader;
    const Conversions* writer;
    DataType result_type;
  };

  Tensor MakeIdentity(bool is_finite) const;
  absl::StatusOr<Tensor> ReduceAxes(const Tensor& tensor, const AxisSet& axes, const Shape& shape,
                                    const Conversions* conversions, ThreadPool& pool) const;
  absl::StatusOr<Tensor> ReduceView(const Tensor& tensor, View view, const Shape& shape, Pass pass,
                                    ThreadPool& pool) const;
  // `in_size` is that of an element of `in`.
  void FoldRows(const Pass& pass, const char* in, int64_t in_size, int64_t rows, int64_t length,
                char* out) const;
  void ReduceColumns(const Pass& pass, const char* in, int64_t in_size, View view, int64_t columns,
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
