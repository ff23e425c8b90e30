#include "tensord/lib/kernels/ragged/variant_ops.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "tensord/lib/framework/coded_types.h"
#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/lib/kernels/array/concat.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/wrapping.h"
#include "tensord/lib/kernels/ragged/ragged_tensor.h"
#include "tensord/lib/kernels/sparse/batching.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

using RaggedPointer = std::shared_ptr<const RaggedTensor>;

absl::StatusOr<RaggedPointer> Unwrap(const Tensor& variants, int64_t i, DataType dtype) {
  const Variant& variant = variants.data<Variant>()[i];
  if (!RaggedTensor::IsIn(variant)) {
    return InvalidArgument("Input Variant element at index ", i,
                           " doesn't hold a RaggedTensorVariant");
  }
  ASSIGN_OR_RETURN(RaggedPointer tensor, variant.As<RaggedTensor>());
  if (tensor->values().dtype() == dtype) return tensor;
  return InvalidArgument("Expected values Tensor dtype: ", dtype,
                         ", found: ", tensor->values().dtype());
}

struct RaggedTensorToVariant {
  explicit RaggedTensorToVariant(const Attrs& attrs) : splits_rows(attrs.Bool("batched_input")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(RaggedTensor input, RaggedTensor::Make(context.inputs()));
    if (!splits_rows) return Tensor::Scalar(std::move(input).ToVariant());
    if (input.values().rank() == 0) return InvalidArgument("Can't unbatch rank-0 tensor");
    RETURN_IF_ERROR(CheckRoomForParts(input.num_rows()));
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataType::kVariant, {input.num_rows()}));
    for (int64_t i = 0; i < input.num_rows(); ++i) {
      ASSIGN_OR_RETURN(RaggedTensor row, input.Row(i));
      result.mutable_data<Variant>()[i] = std::move(row).ToVariant();
    }
    return result;
  }

  bool splits_rows;
};

// Each axis of the variant tensor adds to the ragged rank, unless a dense result is asked for.
class RaggedTensorFromVariant {
 public:
  explicit RaggedTensorFromVariant(const Attrs& attrs)
      : input_rank_(attrs.Int("input_ragged_rank")),
        output_rank_(attrs.Int("output_ragged_rank")),
        dtype_(attrs.Type("Tvalues")),
        splits_type_(attrs.Type("Tsplits")) {}

  absl::Status operator()(Context& context, const Tensor& variants) const {
    const int64_t rank = output_rank_ == 0 ? 0 : output_rank_ - variants.rank();
    if (input_rank_ < 0 && rank < 0) {
      return InvalidArgument("Inferred input_ragged_rank (output_ragged_rank - encoded_variant.",
                             "dims()) must be >= 0, found ", rank);
    }
    if (input_rank_ >= 0 && input_rank_ != rank) {
      return InvalidArgument("output_ragged_rank must be equal to input_ragged_rank + encoded_",
                             "ragged.dims(), but ", output_rank_, " != ", input_rank_, " + ",
                             variants.rank());
    }
    std::vector<RaggedPointer> items(variants.num_elements());
    for (int64_t i = 0; i < variants.num_elements(); ++i) {
      ASSIGN_OR_RETURN(items[i], Unwrap(variants, i, dtype_));
      RETURN_IF_ERROR(CheckItem(*items[i], rank));
    }
    if (variants.rank() == 0) return items[0]->SetOutputs(context);
    if (output_rank_ == 0) return StackDense(context, items);
    ASSIGN_OR_RETURN(RaggedTensor result, StackRagged(items, rank));
    RETURN_IF_ERROR(result.Arrange(variants.shape(), splits_type_));
    return result.SetOutputs(context);
  }

 private:
  absl::Status CheckItem(const RaggedTensor& item, int64_t rank) const {
    if (item.ragged_rank() != rank) {
      return InvalidArgument("Encoded input RaggedTensorVariant has ragged_rank=",
                             item.ragged_rank(), ".  Expected ragged_rank=", rank);
    }
    if (rank > 0 && item.splits(0).dtype() != splits_type_) {
      return InvalidArgument("Expected row_splits Tensor dtype: ", splits_type_,
                             ", found: ", item.splits(0).dtype());
    }
    if (output_rank_ == 0 || item.values().rank() > 0) return absl::OkStatus();
    return InvalidArgument("Ragged values must have rank >= 1");
  }

  absl::Status StackDense(Context& context, const std::vector<RaggedPointer>& items) const {
    std::vector<Tensor> values(items.size());
    std::transform(items.begin(), items.end(), values.begin(),
                   [](const RaggedPointer& item) { return item->values(); });
    absl::StatusOr<Tensor> result =
        values.empty() ? context.Allocate(dtype_, {0}) : Stack(context, values, 0);
    if (result.ok()) context.set_output(0, *result);
    return WithPrefix("All flat_values must have compatible shapes. ", result.status());
  }

  // Nothing tells the shape of a value, so like stock this takes it for a scalar.
  absl::StatusOr<RaggedTensor> WithoutRows(int64_t rank) const {
    ASSIGN_OR_RETURN(const Tensor splits, Tensor::Zeros(splits_type_, {1}));
    std::vector<Tensor> parts(rank + 2, splits);
    ASSIGN_OR_RETURN(parts.back(), Tensor::Allocate(dtype_, {0}));
    return RaggedTensor::Make(parts);
  }

  // Each item becomes a row.
  absl::StatusOr<RaggedTensor> StackRagged(const std::vector<RaggedPointer>& items,
                                           int64_t rank) const {
    if (items.empty()) return WithoutRows(rank);
    const Shape& first = items[0]->values().shape();
    std::vector<RaggedTensor::RowRange> ranges;
    std::vector<int64_t> splits = {0};
    for (const RaggedPointer& item : items) {
      const Shape& shape = item->values().shape();
      if (shape.dims().subspan(1) != first.dims().subspan(1)) {
        return InvalidArgument(shape.rank() != first.rank()
                                   ? "Rank of values must match for all components"
                                   : "All flat_values must have compatible shapes",
                               ", but got ", first, " and ", shape);
      }
      ranges.push_back({item.get(), 0, item->num_rows()});
      splits.push_back(kAdd(splits.back(), item->num_rows()));  // Join fails if this overflows.
    }
    ASSIGN_OR_RETURN(RaggedTensor result, RaggedTensor::Join(*items[0], std::move(ranges)));
    ASSIGN_OR_RETURN(const Tensor row_splits, CopyToVector<int64_t>(splits));
    RETURN_IF_ERROR(result.Group(row_splits, splits_type_));
    return result;
  }

  int64_t input_rank_;  // Negative if it is to be inferred.
  int64_t output_rank_;
  DataType dtype_;
  DataType splits_type_;
};

// Joins the values of the variants. An empty variant stands for zeros, as many as its row had.
struct RaggedTensorToVariantGradient {
  explicit RaggedTensorToVariantGradient(const Attrs& attrs) : dtype(attrs.Type("Tvalues")) {}

  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& variants,
                                    const Tensor& row_splits, const Tensor& values_shape) const {
    RETURN_IF_ERROR(CheckVector(values_shape, "dense_values_shape"));
    ASSIGN_OR_RETURN(Shape shape, ReadDims(values_shape, "dense_values_shape"));
    ASSIGN_OR_RETURN(Tensor result, Tensor::Zeros(dtype, std::move(shape)));
    if (result.num_elements() == 0) return result;
    const int64_t rows = result.rank() > 0 ? result.dim(0) : 1;
    const auto mismatch = [&] {
      return InvalidArgument("The gradients do not fill dense_values_shape ", result.shape());
    };
    const Integers splits(row_splits);
    int64_t filled = 0;
    for (int64_t i = 0; i < variants.num_elements(); ++i) {
      if (!RaggedTensor::IsIn(variants.data<Variant>()[i])) {
        if (i + 1 >= splits.size()) return mismatch();
        const int64_t skipped = kSubtract(splits[i + 1], splits[i]);
        if (!InRange(skipped, rows + 1)) return mismatch();
        filled += skipped * (result.num_elements() / rows);
        if (filled > result.num_elements()) return mismatch();
        continue;
      }
      ASSIGN_OR_RETURN(const RaggedPointer item, Unwrap(variants, i, dtype));
      const Tensor& values = item->values();
      if (values.num_elements() > result.num_elements() - filled) return mismatch();
      RETURN_IF_ERROR(CopyElements(dtype, values.data(),
                                   result.mutable_data() + filled * DataTypeSize(dtype),
                                   values.num_elements()));
      filled += values.num_elements();
    }
    if (filled != result.num_elements()) return mismatch();
    return result;
  }

  DataType dtype;
};

}  // namespace

void RegisterRaggedVariantOps(OpRegistry& ops) {
  const OpRegistry::TypeConstraint values = {"Tvalues", kEntryTypes | kQuantizedTypes};
  ops.Add<RaggedTensorToVariant>("RaggedTensorToVariant", {values})
      .Add<RaggedTensorFromVariant>("RaggedTensorFromVariant", {values})
      .Add<RaggedTensorToVariantGradient>("RaggedTensorToVariantGradient", {values});
}

}  // namespace tensord
