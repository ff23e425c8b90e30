#ifndef TENSORD_LIB_KERNELS_RAGGED_RAGGED_TENSOR_H_
#define TENSORD_LIB_KERNELS_RAGGED_RAGGED_TENSOR_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/platform/status.h"

namespace tensord {

// OK for a vector of int32 or int64 that rises from 0 to `num_values` and never falls.
absl::Status CheckRowSplits(const Tensor& splits, int64_t num_values);

// Values that one or more levels of row splits divide into rows, outermost level first; or, with no
// splits, a dense tensor. Every level has passed CheckRowSplits. A variant can hold one.
class RaggedTensor final : public VariantValue {
 public:
  static constexpr std::string_view kTypeName = "RaggedTensorVariant";

  // The parts are the splits, all of one type, and then values that are neither variants nor
  // handles.
  static absl::StatusOr<RaggedTensor> Make(absl::Span<const Tensor> parts);

  static absl::StatusOr<std::shared_ptr<const RaggedTensor>> Decode(const EncodedVariant& encoded);
  absl::StatusOr<EncodedVariant> Encode() const override;
  // Whether a variant holds one, encoded or not.
  static bool IsIn(const Variant& variant);
  Variant ToVariant() && { return Variant(std::make_shared<const RaggedTensor>(std::move(*this))); }

  int ragged_rank() const { return static_cast<int>(parts_.size()) - 1; }
  const Tensor& splits(int level) const { return parts_[level]; }
  const Tensor& values() const { return parts_.back(); }
  absl::Span<const Tensor> parts() const { return parts_; }
  // For a tensor that is not a scalar.
  int64_t num_rows() const { return parts_[0].dim(0) - (ragged_rank() > 0 ? 1 : 0); }

  // `values` has the shape of the present ones.
  RaggedTensor WithValues(Tensor values) const;

  // Rows [begin, end) of a tensor.
  struct RowRange {
    const RaggedTensor* tensor;
    int64_t begin;
    int64_t end;
  };
  // Copies the ranges, in order, into a new tensor. Their tensors match `like` in ragged rank, in
  // types and in the shape of one value.
  static absl::StatusOr<RaggedTensor> Join(const RaggedTensor& like, std::vector<RowRange> ranges);

  // Row `row` as a tensor of its own, of one ragged rank less unless this one is dense.
  absl::StatusOr<RaggedTensor> Row(int64_t row) const;

  // Adds an outermost level, for which `splits` is an int64 vector of valid splits.
  absl::Status Group(const Tensor& splits, DataType splits_type);
  // Adds the levels that arrange the rows in an array of `shape`, which has as many elements.
  absl::Status Arrange(const Shape& shape, DataType splits_type);

  // Fails unless the node has an output for each part.
  absl::Status SetOutputs(Context& context) const;

 private:
  explicit RaggedTensor(std::vector<Tensor> parts) : parts_(std::move(parts)) {}

  std::vector<Tensor> parts_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RAGGED_RAGGED_TENSOR_H_
