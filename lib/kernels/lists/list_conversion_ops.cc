#include "tensord/lib/kernels/lists/list_conversion_ops.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/concat.h"
#include "tensord/lib/kernels/array/containers.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/lists/list_access.h"

namespace tensord {
namespace {

// `if_unknown` is the error if nothing tells the shape of the items.
absl::StatusOr<Tensor> StackItems(Context& context, const TensorList& list,
                                  const Tensor& element_shape, const char* if_unknown) {
  std::vector<Tensor> items = list.items();
  ASSIGN_OR_RETURN(PartialShape shape, KnownElementShape(list, element_shape));
  for (const Tensor& item : items) {
    if (!item.has_value() || shape == item.shape()) continue;
    ASSIGN_OR_RETURN(shape, MergeShapes(shape, item.shape()));
  }
  if (items.empty()) {
    if (shape) shape->Insert(0, 0);
    return UnsetItem(list.dtype, shape, if_unknown);
  }
  Tensor zeros;
  for (Tensor& item : items) {
    if (item.has_value()) continue;
    if (!zeros.has_value()) {
      ASSIGN_OR_RETURN(zeros, UnsetItem(list.dtype, shape, if_unknown));
    }
    item = zeros;
  }
  return Stack(context, items, 0);
}

struct ListStack {
  explicit ListStack(const Attrs& attrs)
      : dtype(attrs.Type("element_dtype")), expected_size(attrs.Int("num_elements")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle,
                                    const Tensor& element_shape) const {
    ASSIGN_OR_RETURN(const auto list, ReadList(handle, dtype));
    if (expected_size != -1 && list->size() != expected_size) {
      return InvalidArgument("Expected a list with ", expected_size, " elements, got ",
                             list->size());
    }
    return StackItems(context, *list, element_shape,
                      "Tried to stack list which only contains uninitialized tensors and has a "
                      "non-fully-defined element_shape");
  }

  DataType dtype;
  int64_t expected_size;
};

struct ListGather {
  explicit ListGather(const Attrs& attrs) : dtype(attrs.Type("element_dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle, const Tensor& indices,
                                    const Tensor& element_shape) const {
    ASSIGN_OR_RETURN(const auto list, ReadList(handle, dtype));
    TensorList picked(dtype, list->element_shape);
    for (const int32_t index : indices.span<int32_t>()) {
      if (!InRange(index, list->size())) {
        return InvalidArgument("Trying to gather element ", index, " in a list with ", list->size(),
                               " elements.");
      }
      RETURN_IF_ERROR(picked.Append(list->items()[index]));
    }
    return StackItems(
        context, picked, element_shape,
        "Tried to gather uninitialized tensors from a list with non-fully-defined element_shape");
  }

  DataType dtype;
};

// Items may differ in their first dimension. An unset one gets it from `leading_dims`, or else
// from the element shape or from all the others.
struct ListConcat {
  static constexpr const char* kUnknownRows =
      "Trying to concat list with only uninitialized tensors but element_shape_except_first_dim is "
      "not fully defined";

  explicit ListConcat(const Attrs& attrs) : dtype(attrs.Type("element_dtype")) {
    if (attrs.Has("element_shape")) element_shape = attrs.ShapeValue("element_shape");
  }

  absl::Status operator()(Context& context, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const auto list, ReadList(handle, dtype));
    const bool is_v2 = context.num_inputs() > 1;
    ASSIGN_OR_RETURN(const PartialShape known,
                     is_v2 ? KnownElementShape(*list, context.input(1))
                           : MergeShapes(element_shape, list->element_shape));
    const auto leading_dims =
        is_v2 ? context.input(2).span<int64_t>() : absl::Span<const int64_t>();
    ASSIGN_OR_RETURN(Shape shape, CommonShape(*list, known));
    const int64_t common_length = shape[0];
    ASSIGN_OR_RETURN(Tensor lengths, context.Allocate(DataType::kInt64, {list->size()}));
    std::vector<Tensor> parts = list->items();
    for (int64_t i = 0; i < list->size(); ++i) {
      if (!parts[i].has_value()) {
        shape[0] = i < leading_dims.size() ? leading_dims[i] : common_length;
        if (shape[0] == -1) {
          return InvalidArgument("List contains uninitialized tensor at index ", i,
                                 " but leading_dims has only ", leading_dims.size(), " elements.");
        }
        ASSIGN_OR_RETURN(parts[i], UnsetItem(dtype, shape, kUnknownRows));
      }
      lengths.mutable_data<int64_t>()[i] = parts[i].dim(0);
    }
    shape[0] = 0;
    ASSIGN_OR_RETURN(Tensor joined, parts.empty() ? UnsetItem(dtype, shape, kUnknownRows)
                                                  : Concatenate(context, parts, 0));
    context.set_output(0, std::move(joined));
    context.set_output(1, std::move(lengths));
    return absl::OkStatus();
  }

  // That of the items that are set, with -1 first if their lengths differ.
  static absl::StatusOr<Shape> CommonShape(const TensorList& list, const PartialShape& known) {
    if (known && known->rank() == 0) {
      return InvalidArgument(
          "Concat requires elements to be at least vectors, found scalars instead.");
    }
    PartialShape common;
    for (int64_t i = 0; i < list.size(); ++i) {
      const Tensor& item = list.items()[i];
      if (!item.has_value()) continue;
      if (item.rank() == 0) {
        return InvalidArgument("Concat saw a scalar shape at index ", i,
                               " but requires at least vectors.");
      }
      RETURN_IF_ERROR(MergeShapes(known, item.shape()).status());
      if (!common) common = item.shape();
      RETURN_IF_ERROR(
          MergeShapes(common->Sub(1, common->rank()), item.shape().Sub(1, item.rank())).status());
      if (item.dim(0) != (*common)[0]) (*common)[0] = -1;
    }
    if (!common) common = known;
    if (!common || !IsFullyDefined(common->Sub(1, common->rank()))) {
      return InvalidArgument(list.size() == 0 ? "All except the first dimension must be fully "
                                                "defined when concating an empty tensor list"
                                              : kUnknownRows,
                             ": ", ToString(common));
    }
    return *std::move(common);
  }

  DataType dtype;
  PartialShape element_shape;  // V2 has this as an input, and only V2 has `leading_dims`.
};

absl::Status CheckHasRows(const Tensor& tensor) {
  if (tensor.rank() > 0) return absl::OkStatus();
  return InvalidArgument("Tensor must be at least a vector, but saw shape: []");
}

absl::Status CheckRowsFit(const Shape& rows, const TensorList& list) {
  if (AreCompatible(rows, list.element_shape)) return absl::OkStatus();
  return InvalidArgument("Cannot make a list with element shape ", ToString(list.element_shape),
                         " from pieces of shape ", rows);
}

struct FromTensor {
  absl::Status operator()(Context& context, const Tensor& tensor,
                          const Tensor& element_shape) const {
    RETURN_IF_ERROR(CheckHasRows(tensor));
    ASSIGN_OR_RETURN(TensorList* const list, OutputNewList(context, tensor.dtype(), element_shape));
    RETURN_IF_ERROR(CheckRowsFit(tensor.shape().Sub(1, tensor.rank()), *list));
    RETURN_IF_ERROR(list->Resize(tensor.dim(0)));
    for (int64_t i = 0; i < list->size(); ++i) RETURN_IF_ERROR(list->Set(i, RowOf(tensor, i)));
    return absl::OkStatus();
  }
};

struct ListSplit {
  absl::Status operator()(Context& context, const Tensor& tensor, const Tensor& element_shape,
                          const Tensor& lengths) const {
    RETURN_IF_ERROR(CheckHasRows(tensor));
    RETURN_IF_ERROR(CheckIsVector(lengths, "lengths"));
    ASSIGN_OR_RETURN(TensorList* const list, OutputNewList(context, tensor.dtype(), element_shape));
    if (list->element_shape == Shape()) {
      return InvalidArgument(
          "TensorListSplit requires element_shape to be at least of rank 1, but saw: []");
    }
    Shape piece = tensor.shape();
    piece[0] = -1;
    if (!AreCompatible(piece, list->element_shape)) {
      return InvalidArgument("tensor shape ", tensor.shape(),
                             " is not compatible with element_shape ",
                             ToString(list->element_shape));
    }
    ASSIGN_OR_RETURN(std::vector<Tensor> items, SplitRows(tensor, lengths.span<int64_t>()));
    for (Tensor& item : items) RETURN_IF_ERROR(list->Append(std::move(item)));
    return absl::OkStatus();
  }
};

// Grows the list to hold the highest index, unless `fixed_size`.
absl::Status ScatterRows(const Tensor& tensor, const Tensor& indices, bool fixed_size,
                         TensorList& list) {
  RETURN_IF_ERROR(CheckHasRows(tensor));
  RETURN_IF_ERROR(CheckIsVector(indices, "indices"));
  if (indices.dim(0) != tensor.dim(0)) {
    return InvalidArgument("Invalid number of rows in input tensor. Expected: ", indices.dim(0),
                           " Actual: ", tensor.dim(0));
  }
  for (int64_t row = 0; row < tensor.dim(0); ++row) {
    const int64_t index = indices.data<int32_t>()[row];
    if (index < 0) return InvalidArgument("Indices in TensorListScatter must all be non-negative.");
    if (!fixed_size) RETURN_IF_ERROR(list.Resize(std::max(list.size(), index + 1)));
    if (index >= list.size()) {
      return InvalidArgument("TensorListScatter: Trying to scatter at index ", index,
                             " in list with size ", list.size());
    }
    RETURN_IF_ERROR(list.Set(index, RowOf(tensor, row)));
  }
  return absl::OkStatus();
}

// Only V2 has the size as an input, where -1 leaves it to the indices.
struct ListScatter {
  absl::Status operator()(Context& context, const Tensor& tensor, const Tensor& indices,
                          const Tensor& element_shape) const {
    int64_t size = -1;
    if (context.num_inputs() > 3) {
      ASSIGN_OR_RETURN(size, ReadScalar(context.input(3), "num_elements"));
    }
    if (size < -1)
      return InvalidArgument("TensorListScatter expects num_elements >= -1, found: ", size);
    ASSIGN_OR_RETURN(TensorList* const list, OutputNewList(context, tensor.dtype(), element_shape));
    if (size != -1) RETURN_IF_ERROR(list->Resize(size));
    return ScatterRows(tensor, indices, /*fixed_size=*/size != -1, *list);
  }
};

struct ScatterIntoExistingList {
  absl::Status operator()(Context& context) const {
    const Tensor& tensor = context.input(1);
    ASSIGN_OR_RETURN(TensorList* const list, ForwardList(context, tensor.dtype()));
    return ScatterRows(tensor, context.input(2), /*fixed_size=*/false, *list);
  }
};

}  // namespace

void RegisterListConversionOps(OpRegistry& ops) {
  ops.Add<ListStack>("TensorListStack").Add<FromTensor>("TensorListFromTensor");
  ops.Add<ListConcat>("TensorListConcat").Add<ListConcat>("TensorListConcatV2");
  ops.Add<ListSplit>("TensorListSplit").Add<ListGather>("TensorListGather");
  ops.Add<ListScatter>("TensorListScatter").Add<ListScatter>("TensorListScatterV2");
  ops.Add<ScatterIntoExistingList>("TensorListScatterIntoExistingList");
}

}  // namespace tensord
