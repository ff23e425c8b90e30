#include "tensord/lib/kernels/lists/list_ops.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tensord/lib/kernels/array/containers.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/writable_input.h"
#include "tensord/lib/kernels/lists/list_access.h"
#include "tensord/lib/kernels/lists/variant_arithmetic.h"

namespace tensord {
namespace {

constexpr char kUnknownItem[] =
    "Trying to read an uninitialized tensor but element_shape is not fully defined";

absl::Status CheckFits(const Tensor& item, const TensorList& list) {
  if (AreCompatible(item.shape(), list.element_shape)) return absl::OkStatus();
  return InvalidArgument("Tried to store a tensor with incompatible shape ", item.shape(),
                         " in a list with element shape ", ToString(list.element_shape));
}

absl::Status NoSuchItem(const char* verb, int64_t index, const TensorList& list) {
  return InvalidArgument("Trying to ", verb, " element ", index, " in a list with ", list.size(),
                         " elements.");
}

struct EmptyTensorList {
  explicit EmptyTensorList(const Attrs& attrs) : dtype(attrs.Type("element_dtype")) {}

  absl::Status operator()(Context& context, const Tensor& element_shape,
                          const Tensor& max_size) const {
    ASSIGN_OR_RETURN(TensorList* const list, OutputNewList(context, dtype, element_shape));
    ASSIGN_OR_RETURN(list->max_size, ReadScalar(max_size, "max_num_elements"));
    return absl::OkStatus();
  }

  DataType dtype;
};

struct Reserve {
  explicit Reserve(const Attrs& attrs) : dtype(attrs.Type("element_dtype")) {}

  absl::Status operator()(Context& context, const Tensor& element_shape,
                          const Tensor& num_elements) const {
    ASSIGN_OR_RETURN(const int64_t size, ReadScalar(num_elements, "num_elements"));
    if (size < 0) {
      return InvalidArgument("The num_elements to reserve must be a non negative number, but got ",
                             size);
    }
    ASSIGN_OR_RETURN(TensorList* const list, OutputNewList(context, dtype, element_shape));
    return list->Resize(size);
  }

  DataType dtype;
};

struct Resize {
  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const int64_t size, ReadScalar(context.input(1), "size"));
    if (size < 0) return InvalidArgument("TensorListSlice expects size to be non-negative: ", size);
    ASSIGN_OR_RETURN(TensorList* const list, ForwardList(context));
    return list->Resize(size);
  }
};

struct Length {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const auto list, UnwrapVariant<TensorList>(handle));
    return MakeIntegers(DataType::kInt32, {}, {list->size()});
  }
};

struct ElementShape {
  explicit ElementShape(const Attrs& attrs) : dtype(attrs.Type("shape_type")) {}

  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const auto list, UnwrapVariant<TensorList>(handle));
    const PartialShape& shape = list->element_shape;
    if (!shape) return MakeIntegers(dtype, {}, {-1});
    return MakeIntegers(dtype, {shape->rank()}, shape->dims());
  }

  DataType dtype;
};

struct PushBack {
  absl::Status operator()(Context& context) const {
    Tensor item = context.TakeInput(1);
    ASSIGN_OR_RETURN(TensorList* const list, ForwardList(context, item.dtype()));
    RETURN_IF_ERROR(CheckFits(item, *list));
    if (list->max_size >= 0 && list->size() >= list->max_size) {
      return InvalidArgument("Tried to push item into a full list of size ", list->size());
    }
    return list->Append(std::move(item));
  }
};

// Appends each row of a tensor to the list of the same position in a vector of lists.
struct PushBackBatch {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handles,
                                    const Tensor& rows) const {
    if (rows.rank() == 0) {
      return InvalidArgument("Expected tensor to be at least a vector, but saw shape: []");
    }
    RETURN_IF_ERROR(CheckVector(handles, "input_handles"));
    if (rows.dim(0) != handles.dim(0)) {
      return InvalidArgument("Expected tensor.shape[0] == input_handles.size, but saw ",
                             rows.dim(0), " vs. ", handles.dim(0));
    }
    ASSIGN_OR_RETURN(Tensor lists, WritableInput(context, 0));
    for (int64_t i = 0; i < rows.dim(0); ++i) {
      ASSIGN_OR_RETURN(TensorList* const list,
                       OwnList(lists.mutable_data<Variant>()[i], rows.dtype()));
      Tensor item = RowOf(rows, i);
      if (!AreCompatible(item.shape(), list->element_shape)) {
        return InvalidArgument(
            "Tried to append a tensor with incompatible shape to a list at index ", i, ": ",
            item.shape(), " is not ", ToString(list->element_shape));
      }
      RETURN_IF_ERROR(list->Append(std::move(item)));
    }
    return lists;
  }
};

// Joins two tensors of lists, element by element.
struct ConcatLists {
  explicit ConcatLists(const Attrs& attrs) : dtype(attrs.Type("element_dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& heads,
                                    const Tensor& tails) const {
    if (heads.shape() != tails.shape()) {
      return InvalidArgument("Incompatible input TensorList tensor shapes: ", heads.shape(),
                             " vs. ", tails.shape());
    }
    ASSIGN_OR_RETURN(Tensor lists, WritableInput(context, 0));
    for (int64_t i = 0; i < lists.num_elements(); ++i) {
      ASSIGN_OR_RETURN(TensorList* const list, OwnList(lists.mutable_data<Variant>()[i], dtype));
      ASSIGN_OR_RETURN(const auto tail, tails.data<Variant>()[i].As<TensorList>());
      RETURN_IF_ERROR(CheckListType(*tail, dtype));
      if (list->element_shape != tail->element_shape) {
        return InvalidArgument(
            "input_a and input_b TensorList element shapes are not identical at ", "index ", i,
            ": ", ToString(list->element_shape), " vs. ", ToString(tail->element_shape));
      }
      for (const Tensor& item : tail->items()) RETURN_IF_ERROR(list->Append(item));
    }
    return lists;
  }

  DataType dtype;
};

struct PopBack {
  explicit PopBack(const Attrs& attrs) : dtype(attrs.Type("element_dtype")) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(TensorList* const list, ForwardList(context, dtype));
    if (list->size() == 0) return InvalidArgument("Trying to pop from an empty list.");
    Tensor item = list->TakeLast();
    if (!item.has_value()) {
      ASSIGN_OR_RETURN(const PartialShape shape, KnownElementShape(*list, context.input(1)));
      ASSIGN_OR_RETURN(item, UnsetItem(dtype, shape, kUnknownItem));
    }
    context.set_output(1, std::move(item));
    return absl::OkStatus();
  }

  DataType dtype;
};

struct GetItem {
  explicit GetItem(const Attrs& attrs) : dtype(attrs.Type("element_dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& handle,
                                    const Tensor& position, const Tensor& element_shape) const {
    ASSIGN_OR_RETURN(const auto list, ReadList(handle, dtype));
    ASSIGN_OR_RETURN(const int64_t index, ReadScalar(position, "index"));
    if (!InRange(index, list->size())) return NoSuchItem("access", index, *list);
    if (list->items()[index].has_value()) return list->items()[index];
    ASSIGN_OR_RETURN(PartialShape shape, KnownElementShape(*list, element_shape));
    if (!IsFullyDefined(shape)) {
      for (const Tensor& item : list->items()) {
        if (!item.has_value()) continue;
        ASSIGN_OR_RETURN(shape, MergeShapes(shape, item.shape()));
      }
    }
    return UnsetItem(dtype, shape, kUnknownItem);
  }

  DataType dtype;
};

struct SetItem {
  explicit SetItem(const Attrs& attrs) : grows(attrs.Bool("resize_if_index_out_of_bounds")) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const int64_t index, ReadScalar(context.input(1), "index"));
    Tensor item = context.TakeInput(2);
    ASSIGN_OR_RETURN(TensorList* const list, ForwardList(context, item.dtype()));
    RETURN_IF_ERROR(CheckFits(item, *list));
    if (grows) RETURN_IF_ERROR(list->Resize(std::max(list->size(), index + 1)));
    if (!InRange(index, list->size())) return NoSuchItem("modify", index, *list);
    return list->Set(index, std::move(item));
  }

  bool grows;
};

struct ZerosLikeVariant {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& input) const {
    return ZerosLike(input);
  }
};

// Sums the gradients of a list, or of an optional.
struct AddN {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    Tensor sum = context.TakeInput(0);
    for (const Tensor& addend : context.inputs().subspan(1)) {
      ASSIGN_OR_RETURN(sum, AddVariants(context.pool(), sum, addend));
    }
    return sum;
  }
};

}  // namespace

void RegisterListOps(OpRegistry& ops) {
  ops.Add<EmptyTensorList>("EmptyTensorList").Add<Reserve>("TensorListReserve");
  ops.Add<Length>("TensorListLength").Add<ElementShape>("TensorListElementShape");
  ops.Add<PushBack>("TensorListPushBack").Add<PopBack>("TensorListPopBack");
  ops.Add<GetItem>("TensorListGetItem").Add<SetItem>("TensorListSetItem");
  ops.Add<PushBackBatch>("TensorListPushBackBatch").Add<ConcatLists>("TensorListConcatLists");
  ops.Add<Resize>("TensorListResize");
  ops.Add<AddN>("AddN", Types<Variant>()).Add<ZerosLikeVariant>("ZerosLike", Types<Variant>());
}

}  // namespace tensord
