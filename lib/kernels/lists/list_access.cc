#include "tensord/lib/kernels/lists/list_access.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "tensord/lib/framework/variant.h"
#include "tensord/lib/kernels/array/integers.h"

namespace tensord {
namespace {

TensorList* Output(Context& context, std::shared_ptr<TensorList> list) {
  TensorList* const borrowed = list.get();
  context.set_output(0, WrapVariant(std::move(list)));
  return borrowed;
}

}  // namespace

absl::StatusOr<PartialShape> ReadElementShape(const Tensor& input) {
  if (input.rank() == 0 && Integers(input)[0] == -1) return PartialShape(std::nullopt);
  if (input.rank() != 1) {
    return InvalidArgument("An element_shape must be at most rank 1, and the only valid scalar ",
                           "shape tensor is -1. Got one of shape ", input.shape());
  }
  ASSIGN_OR_RETURN(Shape shape, ReadDims(input, "element_shape"));
  for (const int64_t dim : shape.dims()) {
    if (dim < -1) return InvalidArgument("The element_shape ", shape, " has a dimension below -1");
  }
  return PartialShape(std::move(shape));
}

absl::Status CheckListType(const TensorList& list, DataType dtype) {
  if (list.dtype == dtype) return absl::OkStatus();
  return InvalidArgument("Invalid data types; op elements ", dtype, " but list elements ",
                         list.dtype);
}

absl::StatusOr<std::shared_ptr<const TensorList>> ReadList(const Tensor& handle, DataType dtype) {
  ASSIGN_OR_RETURN(std::shared_ptr<const TensorList> list, UnwrapVariant<TensorList>(handle));
  RETURN_IF_ERROR(CheckListType(*list, dtype));
  return list;
}

absl::StatusOr<TensorList*> ForwardList(Context& context) {
  const Tensor& handle = context.input(0);
  // The owners are counted before `list` adds one. That atomic increment then orders the reads of
  // former owners before our writes.
  const bool is_unshared = handle.rank() == 0 && handle.IsSoleOwner() &&
                           handle.scalar<Variant>().value().use_count() == 1;
  ASSIGN_OR_RETURN(const std::shared_ptr<const TensorList> list, UnwrapVariant<TensorList>(handle));
  if (!is_unshared || list != handle.scalar<Variant>().value()) {
    return Output(context, std::make_shared<TensorList>(*list));
  }
  context.set_output(0, context.TakeInput(0));
  return const_cast<TensorList*>(list.get());  // No list is created const.
}

absl::StatusOr<TensorList*> ForwardList(Context& context, DataType dtype) {
  ASSIGN_OR_RETURN(TensorList* const list, ForwardList(context));
  RETURN_IF_ERROR(CheckListType(*list, dtype));
  return list;
}

absl::StatusOr<TensorList*> OwnList(Variant& element, DataType dtype) {
  const bool is_unshared = element.value().use_count() == 1;  // Counted first, as in ForwardList.
  ASSIGN_OR_RETURN(std::shared_ptr<const TensorList> list, element.As<TensorList>());
  RETURN_IF_ERROR(CheckListType(*list, dtype));
  if (!is_unshared) list = std::make_shared<TensorList>(*list);
  element = Variant(list);
  return const_cast<TensorList*>(list.get());  // No list is created const.
}

absl::StatusOr<TensorList*> OutputNewList(Context& context, DataType dtype,
                                          const Tensor& element_shape) {
  ASSIGN_OR_RETURN(PartialShape shape, ReadElementShape(element_shape));
  return Output(context, std::make_shared<TensorList>(dtype, std::move(shape)));
}

absl::StatusOr<PartialShape> KnownElementShape(const TensorList& list,
                                               const Tensor& element_shape) {
  ASSIGN_OR_RETURN(const PartialShape given, ReadElementShape(element_shape));
  return MergeShapes(given, list.element_shape);
}

bool IsFullyDefined(const PartialShape& shape) {
  return shape && std::count(shape->dims().begin(), shape->dims().end(), -1) == 0;
}

absl::StatusOr<Tensor> UnsetItem(DataType dtype, const PartialShape& shape, const char* otherwise) {
  if (!shape || !IsFullyDefined(shape)) return InvalidArgument(otherwise, ": ", ToString(shape));
  return Tensor::Zeros(dtype, *shape);
}

Tensor RowOf(const Tensor& tensor, int64_t row) {
  return tensor.Rows(row, row + 1).Reshaped(tensor.shape().Sub(1, tensor.rank()));
}

absl::Status CheckIsVector(const Tensor& tensor, const char* what) {
  if (tensor.rank() == 1) return absl::OkStatus();
  return InvalidArgument("Expected ", what, " to be a vector, received shape: ", tensor.shape());
}

absl::StatusOr<std::vector<Tensor>> SplitRows(const Tensor& tensor,
                                              absl::Span<const int64_t> lengths) {
  std::vector<Tensor> pieces;
  int64_t begin = 0;
  for (const int64_t length : lengths) {
    if (length < 0) return InvalidArgument("Invalid value in lengths: ", length);
    if (length > tensor.dim(0) - begin) {
      return InvalidArgument("Attempting to slice [", begin, ", ",
                             static_cast<uint64_t>(begin) + length, "] from tensor with length ",
                             tensor.dim(0));
    }
    pieces.push_back(tensor.Rows(begin, begin + length));
    begin += length;
  }
  if (begin < tensor.dim(0)) {
    return InvalidArgument("Unused values in tensor. Length of tensor: ", tensor.dim(0),
                           " Values used: ", begin);
  }
  return pieces;
}

}  // namespace tensord
