// Integer tensors as indices, axes and shapes, read without a template for each width.
#ifndef TENSORD_LIB_KERNELS_ARRAY_INTEGERS_H_
#define TENSORD_LIB_KERNELS_ARRAY_INTEGERS_H_

#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// The elements of a tensor of integers, widened as they are read. It borrows the tensor.
class Integers {
 public:
  explicit Integers(const Tensor& tensor)
      : data_(tensor.data()), size_(tensor.num_elements()), dtype_(tensor.dtype()) {}

  int64_t size() const { return size_; }
  int64_t operator[](int64_t i) const {
    if (dtype_ == DataType::kInt32) return static_cast<const int32_t*>(data_)[i];
    if (dtype_ == DataType::kInt64) return static_cast<const int64_t*>(data_)[i];
    return Narrow(i);
  }

 private:
  int64_t Narrow(int64_t i) const;

  const void* data_;
  int64_t size_;
  DataType dtype_;
};

// Whether `index` is in [0, limit), for a limit that is not negative.
constexpr bool InRange(int64_t index, int64_t limit) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(limit);
}

// Errors call the tensor `what`.
absl::Status CheckScalar(const Tensor& tensor, const char* what);
absl::Status CheckVector(const Tensor& tensor, const char* what);
absl::StatusOr<int64_t> ReadScalar(const Tensor& tensor, const char* what);
// A vector, or a scalar that stands for one, of at most Shape::kMaxRank numbers of any sign.
absl::StatusOr<Shape> ReadDims(const Tensor& tensor, const char* what);

// Counts a negative axis from the end.
absl::StatusOr<int> ResolveAxis(int64_t axis, int rank);
// The same, for a tensor with one element.
absl::StatusOr<int> ReadAxis(const Tensor& axis, int rank);

// An int32 or int64 tensor with as many elements as `values`. Fails if one does not fit.
absl::StatusOr<Tensor> MakeIntegers(DataType dtype, Shape shape, absl::Span<const int64_t> values);

// The position of an element as errors give it: "[1,0]", or nothing in a scalar.
std::string PositionText(const Shape& shape, int64_t element);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_INTEGERS_H_
