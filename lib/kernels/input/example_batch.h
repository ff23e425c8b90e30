#ifndef TENSORD_LIB_KERNELS_INPUT_EXAMPLE_BATCH_H_
#define TENSORD_LIB_KERNELS_INPUT_EXAMPLE_BATCH_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "tensord/lib/framework/shape.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// Serialized examples, and the names by which errors call them. It borrows both tensors.
class ExampleBatch {
 public:
  // `serialized` is a vector, or a scalar, whose results have no batch dimension. `names` is empty
  // or has the same shape.
  static absl::StatusOr<ExampleBatch> Make(const Tensor& serialized, const Tensor& names);
  // Takes a tensor of any shape as a vector.
  explicit ExampleBatch(const Tensor& serialized)
      : examples_(serialized.data<std::string>()), size_(serialized.num_elements()) {}

  int64_t size() const { return size_; }
  std::string_view operator[](int64_t i) const { return examples_[i]; }
  bool is_batched() const { return is_batched_; }
  // The cost of one pass over an example.
  double NanosPerExample() const;

  // `shape`, after the batch dimension if there is one.
  Shape Batched(Shape shape) const {
    if (is_batched_) shape.Insert(0, size_);
    return shape;
  }

  // An INVALID_ARGUMENT that starts with the name of example `i`.
  template <typename... Parts>
  absl::Status Error(int64_t i, const Parts&... parts) const {
    return InvalidArgument("Name: ", Name(i), ", ", parts...);
  }
  absl::Status Malformed(int64_t i) const;

 private:
  std::string_view Name(int64_t i) const;

  const std::string* examples_;
  const std::string* names_ = nullptr;
  int64_t size_;
  bool is_batched_ = true;
};

// As Example spells it: "bytes", "float" or "int64".
std::string ListTypeName(DataType dtype);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_EXAMPLE_BATCH_H_
