// The variants that hold tensors, with their wire forms.
#ifndef TENSORD_LIB_KERNELS_ARRAY_CONTAINERS_H_
#define TENSORD_LIB_KERNELS_ARRAY_CONTAINERS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/platform/status.h"

namespace tensord {

// A sequence of tensors. Containers may hold containers, but only so deep that the recursion which
// destroys or encodes them is safe.
class Container : public VariantValue {
 public:
  static constexpr int kMaxDepth = 32;

  int64_t size() const { return static_cast<int64_t>(items_.size()); }
  // An item that has not been set has no value.
  const std::vector<Tensor>& items() const { return items_; }

  // New items are not set. RESOURCE_EXHAUSTED if there would be too many for the memory.
  absl::Status Resize(int64_t size);
  // `index` is below the size.
  absl::Status Set(int64_t index, Tensor item);
  absl::Status Append(Tensor item);
  // The container is not empty.
  Tensor TakeLast();

 private:
  std::vector<Tensor> items_;
  int depth_ = 1;  // The greatest that it has had.
};

// What TensorFlow 2 builds a TensorArray from, and the stacks of a loop's gradient. The items that
// are set have `dtype`.
struct TensorList final : Container {
  static constexpr std::string_view kTypeName = "tensorflow::TensorList";
  static constexpr int64_t kUnbounded = -1;

  TensorList(DataType dtype, PartialShape element_shape)
      : dtype(dtype), element_shape(std::move(element_shape)) {}

  static absl::StatusOr<std::shared_ptr<const TensorList>> Decode(const EncodedVariant& encoded);
  absl::StatusOr<EncodedVariant> Encode() const override;

  DataType dtype;
  PartialShape element_shape;
  int64_t max_size = kUnbounded;
};

// A tuple of tensors, all of them set. An empty one is "none".
struct Optional final : Container {
  static constexpr std::string_view kTypeName = "tensorflow::data::Optional";

  static absl::StatusOr<std::shared_ptr<const Optional>> Decode(const EncodedVariant& encoded);
  absl::StatusOr<EncodedVariant> Encode() const override;
};

// RESOURCE_EXHAUSTED if a vector of `count` items would take too much of the memory.
absl::Status CheckItemsFitMemory(int64_t count, size_t bytes_per_item);

// A scalar that holds `value`.
Tensor WrapVariant(std::shared_ptr<const VariantValue> value);

// What a variant tensor of one element holds.
template <typename T>
absl::StatusOr<std::shared_ptr<const T>> UnwrapVariant(const Tensor& tensor) {
  if (tensor.num_elements() != 1) {
    return InvalidArgument("Expected one ", T::kTypeName, ", but got shape ", tensor.shape());
  }
  return tensor.scalar<Variant>().As<T>();
}

// All that is known from either shape. Fails if no shape fits both.
absl::StatusOr<PartialShape> MergeShapes(const PartialShape& a, const PartialShape& b);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_CONTAINERS_H_
