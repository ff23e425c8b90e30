#ifndef TENSORD_LIB_KERNELS_SPARSE_SPARSE_TENSOR_H_
#define TENSORD_LIB_KERNELS_SPARSE_SPARSE_TENSOR_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// What sparse and ragged tensors may hold. Without variants, neither can come to contain itself.
inline constexpr auto kEntryTypes = kPlainTypes | Types<std::string>();

// A list of entries, each an index and a value, and the shape of the dense tensor that they are in.
//
// The three parts always agree in their sizes. The numbers in them are the user's: stock lets most
// ops take indices that are out of order or of bounds, and shapes with more elements than an int64
// can count. So a kernel that depends on more calls the check for that.
class SparseTensor {
 public:
  // `indices` may be of int32 or int64, and so may `dense_shape`.
  static absl::StatusOr<SparseTensor> Make(const Tensor& indices, Tensor values,
                                           const Tensor& dense_shape);
  static absl::StatusOr<SparseTensor> Make(const Tensor& indices, Tensor values, Shape shape);
  // From three consecutive inputs.
  static absl::StatusOr<SparseTensor> FromInputs(const Context& context, int first);
  // The caller sets all `size` entries.
  static absl::StatusOr<SparseTensor> Allocate(DataType dtype, int64_t size, Shape shape);

  int64_t size() const { return size_; }
  int rank() const { return shape_.rank(); }
  const Shape& shape() const { return shape_; }
  const Tensor& indices() const { return indices_; }
  const Tensor& values() const { return values_; }
  Tensor dense_shape() const { return Tensor::Vector<int64_t>(shape_.dims()); }

  // The `rank()` coordinates of an entry.
  const int64_t* index(int64_t entry) const { return indices_.data<int64_t>() + entry * rank(); }
  int64_t* mutable_index(int64_t entry) {
    return indices_.mutable_data<int64_t>() + entry * rank();
  }
  Tensor& mutable_values() { return values_; }

  // No dimension is negative, and their product fits in an int64.
  absl::Status CheckDenseSize() const;
  // Every index is within the shape.
  absl::Status CheckBounds() const;
  // All the above, and the indices strictly increase in row-major order.
  absl::Status CheckCanonical() const;

  // The entries whose numbers an int64 vector lists. The result has elements of its own.
  absl::StatusOr<SparseTensor> Pick(Context& context, const Tensor& entries) const;
  // In row-major order of the indices. Equal ones keep their order.
  absl::StatusOr<SparseTensor> Sorted(Context& context) const;

  // Stores each value, in order, in a tensor of this shape and type. Checks the bounds.
  absl::Status WriteTo(Tensor& dense) const;

  // Sets the first three outputs.
  void SetOutputs(Context& context) const;

 private:
  SparseTensor(Tensor indices, Tensor values, Shape shape)
      : indices_(std::move(indices)),
        values_(std::move(values)),
        shape_(std::move(shape)),
        size_(values_.num_elements()) {}

  std::string Describe(int64_t entry) const;

  Tensor indices_;
  Tensor values_;
  Shape shape_;
  int64_t size_;
};

// Negative, zero or positive, as `a` comes before, with or after `b` in row-major order.
inline int CompareIndices(const int64_t* a, const int64_t* b, int rank) {
  for (int axis = 0; axis < rank; ++axis) {
    if (a[axis] != b[axis]) return a[axis] < b[axis] ? -1 : 1;
  }
  return 0;
}

// The place of an index in row-major order. It wraps around if the index is far out of bounds.
inline int64_t FlattenIndex(const int64_t* index, absl::Span<const int64_t> dims) {
  uint64_t position = 0;
  for (const uint64_t dim : dims) position = position * dim + *index++;
  return static_cast<int64_t>(position);
}

// The inverse, for a valid shape that is not empty.
inline void UnflattenIndex(int64_t position, absl::Span<const int64_t> dims, int64_t* index) {
  for (size_t axis = dims.size(); axis-- > 1;) {
    index[axis] = position % dims[axis];
    position /= dims[axis];
  }
  if (!dims.empty()) index[0] = position;
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_SPARSE_TENSOR_H_
