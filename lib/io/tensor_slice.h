#ifndef TENSORD_LIB_IO_TENSOR_SLICE_H_
#define TENSORD_LIB_IO_TENSOR_SLICE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/shape.h"
#include "tensord/platform/status.h"

namespace tensorflow {
class TensorSliceProto;
}  // namespace tensorflow

namespace tensord {

// A box within a tensor, such as one part of a partitioned variable. It is always in bounds.
class TensorSlice {
 public:
  // Elements that are consecutive in two slices, and where they start in each.
  struct Run {
    int64_t from;
    int64_t to;
    int64_t count;
  };

  // All of a tensor of a valid shape.
  explicit TensorSlice(const Shape& whole);

  // "10 4 2,3:-" is rows 2 to 4, and all the columns, of a tensor of shape [10,4].
  static absl::StatusOr<TensorSlice> Parse(std::string_view spec);
  static absl::StatusOr<TensorSlice> FromProto(const Shape& whole,
                                               const tensorflow::TensorSliceProto& proto);
  void ToProto(tensorflow::TensorSliceProto& proto) const;

  // Narrows an axis. Fails unless [start, start + length) is within the whole tensor.
  absl::Status Restrict(int axis, int64_t start, int64_t length);

  const Shape& whole() const { return whole_; }
  const Shape& shape() const { return shape_; }
  bool is_whole() const { return shape_ == whole_; }

  // The key under which a checkpoint's index has this slice of the tensor `name`.
  std::string Key(std::string_view name) const;

  // The rest take another slice of the same tensor.
  int64_t CountCommonElements(const TensorSlice& other) const;
  // Covers the common elements with runs from this slice to `other`, in order, until an error.
  absl::Status ForEachCommonRun(const TensorSlice& other,
                                absl::FunctionRef<absl::Status(const Run&)> visit) const;

 private:
  static constexpr int64_t kWholeAxis = -1;

  int64_t CommonLength(const TensorSlice& other, int axis) const;

  Shape whole_;
  Shape shape_;
  Shape start_;
  Shape stated_length_;  // As `shape_`, or kWholeAxis. The two spellings have different keys.
};

}  // namespace tensord

#endif  // TENSORD_LIB_IO_TENSOR_SLICE_H_
