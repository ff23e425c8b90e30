#include "tensord/lib/kernels/lists/tensor_array_ops.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "tensord/lib/kernels/array/concat.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/lists/list_access.h"
#include "tensord/lib/kernels/lists/step_handle.h"
#include "tensord/lib/kernels/lists/tensor_array.h"
#include "tensord/lib/kernels/state/resource_access.h"

namespace tensord {
namespace {

// The ops pass on a float, the "flow", whose only purpose is to order them. It is the last input of
// each op that writes.
Tensor TakeFlow(Context& context) { return context.TakeInput(context.num_inputs() - 1); }

absl::StatusOr<std::shared_ptr<TensorArray>> FindArray(const Context& context) {
  return FindStepResource<TensorArray>(context, context.input(0));
}

// `verb` says what the op does with `dtype`.
absl::StatusOr<std::shared_ptr<TensorArray>> FindArray(const Context& context, DataType dtype,
                                                       const char* verb) {
  ASSIGN_OR_RETURN(std::shared_ptr<TensorArray> array, FindArray(context));
  if (array->dtype() == dtype) return array;
  return InvalidArgument("TensorArray dtype is ", array->dtype(), " but Op ", verb, " dtype ",
                         dtype, ".");
}

absl::StatusOr<std::shared_ptr<TensorArray>> FindToRead(const Context& context, DataType dtype) {
  return FindArray(context, dtype, "requested");
}

absl::StatusOr<std::shared_ptr<TensorArray>> FindToWrite(const Context& context, DataType dtype) {
  return FindArray(context, dtype, "is trying to write");
}

absl::Status CheckHasRows(const Tensor& value) {
  if (value.rank() > 0) return absl::OkStatus();
  return InvalidArgument("Expected value to be at least a vector, but received shape: []");
}

// What no elements are joined to: no rows, each of `row_shape`.
absl::StatusOr<Tensor> NoRows(DataType dtype, const PartialShape& row_shape) {
  if (!row_shape || !IsFullyDefined(row_shape)) {
    return Unimplemented("Tensor array has size zero, but element shape ", ToString(row_shape),
                         " is not fully defined. Currently only static shapes are supported when ",
                         "packing zero-size TensorArrays.");
  }
  Shape shape = *row_shape;
  shape.Insert(0, 0);
  return Tensor::Allocate(dtype, std::move(shape));
}

struct NewArray {
  explicit NewArray(const Attrs& attrs) : node_name(attrs.node_name()) {
    options.name = attrs.String("tensor_array_name");
    options.dtype = attrs.Type("dtype");
    options.element_shape = attrs.ShapeValue("element_shape");
    options.dynamic_size = attrs.Bool("dynamic_size");
    options.clear_after_read = attrs.Bool("clear_after_read");
    options.identical_element_shapes = attrs.Bool("identical_element_shapes");
  }

  absl::Status operator()(Context& context, const Tensor& size_input) const {
    ASSIGN_OR_RETURN(const int64_t size, ReadScalar(size_input, "TensorArray size"));
    TensorArray::Options own = options;
    own.name += PrivateResourceName(node_name);  // A loop makes an array in each iteration.
    const auto create = [&] { return TensorArray::Create(own, size); };
    ASSIGN_OR_RETURN(Tensor handle, StepHandle<TensorArray>(context, own.name, create));
    context.set_output(0, std::move(handle));
    context.set_output(1, Tensor::Scalar(0.0F));
    return absl::OkStatus();
  }

  std::string node_name;
  TensorArray::Options options;
};

// An array has one gradient for each `source`, which stands for a call of tf.gradients. A loop asks
// for it in every iteration.
struct GradientArray {
  explicit GradientArray(const Attrs& attrs) : source(attrs.String("source")) {}

  absl::Status operator()(Context& context, const Tensor& forward_handle) const {
    ASSIGN_OR_RETURN(const auto forward, FindArray(context));
    const std::string name =
        absl::StrCat(forward_handle.scalar<ResourceHandle>().address().name, "@", source);
    ASSIGN_OR_RETURN(const Shape leading_dims, LeadingDims(context));
    const auto create = [&] { return forward->MakeGradient(leading_dims); };
    ASSIGN_OR_RETURN(Tensor handle, StepHandle<TensorArray>(context, name, create));
    context.set_output(0, std::move(handle));
    context.set_output(1, context.TakeInput(1));
    return absl::OkStatus();
  }

  // Only TensorArrayGradWithShape has them.
  static absl::StatusOr<Shape> LeadingDims(const Context& context) {
    if (context.num_inputs() < 3) return Shape();
    ASSIGN_OR_RETURN(Shape dims, ReadDims(context.input(2), "shape_to_prepend"));
    if (dims.num_elements() >= 0) return dims;
    return InvalidArgument("shape_to_prepend is not a valid shape: ", dims);
  }

  std::string source;
};

struct WriteElement {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const int64_t index, ReadScalar(context.input(1), "TensorArray index"));
    ASSIGN_OR_RETURN(const auto array, FindToWrite(context, context.input(2).dtype()));
    RETURN_IF_ERROR(array->Write(context.pool(), index, context.TakeInput(2)));
    return TakeFlow(context);
  }
};

struct ReadElement {
  explicit ReadElement(const Attrs& attrs) : dtype(attrs.Type("dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const int64_t index, ReadScalar(context.input(1), "TensorArray index"));
    ASSIGN_OR_RETURN(const auto array, FindToRead(context, dtype));
    return array->Read(index);
  }

  DataType dtype;
};

struct GatherElements {
  explicit GatherElements(const Attrs& attrs)
      : dtype(attrs.Type("dtype")), element_shape(attrs.ShapeValue("element_shape")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const auto array, FindToRead(context, dtype));
    RETURN_IF_ERROR(array->RefineElementShape(element_shape));
    const Tensor& indices = context.input(1);
    RETURN_IF_ERROR(CheckIsVector(indices, "indices"));
    if (indices.num_elements() == 0) return NoRows(dtype, element_shape);
    std::vector<Tensor> elements;
    for (const int32_t index : indices.span<int32_t>()) {
      ASSIGN_OR_RETURN(elements.emplace_back(), array->Read(index));
      if (elements.back().shape() != elements.front().shape()) {
        return InvalidArgument("TensorArray has inconsistent shapes: ", elements.front().shape(),
                               " and, at index ", index, ", ", elements.back().shape());
      }
    }
    if (!AreCompatible(element_shape, elements.front().shape())) {
      return InvalidArgument("TensorArray was passed element_shape ", ToString(element_shape),
                             " which does not match its elements: ", elements.front().shape());
    }
    return Stack(context, elements, 0);
  }

  DataType dtype;
  PartialShape element_shape;
};

struct ScatterElements {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& /*handle*/,
                                    const Tensor& indices, const Tensor& value) const {
    ASSIGN_OR_RETURN(const auto array, FindToWrite(context, value.dtype()));
    RETURN_IF_ERROR(CheckHasRows(value));
    RETURN_IF_ERROR(CheckIsVector(indices, "indices"));
    if (indices.dim(0) != value.dim(0)) {
      return InvalidArgument("Expected len(indices) == values.shape[0], but saw: ", indices.dim(0),
                             " vs. ", value.dim(0));
    }
    int64_t highest = -1;
    for (const int64_t index : indices.span<int32_t>()) highest = std::max(highest, index);
    ASSIGN_OR_RETURN(const int64_t size, array->GrowTo(highest + 1));
    if (highest >= size) {
      return InvalidArgument("Max scatter index must be < array size (", highest, " vs. ", size,
                             ")");
    }
    for (int64_t row = 0; row < value.dim(0); ++row) {
      RETURN_IF_ERROR(
          array->Write(context.pool(), indices.data<int32_t>()[row], RowOf(value, row)));
    }
    return TakeFlow(context);
  }
};

struct ConcatElements {
  explicit ConcatElements(const Attrs& attrs)
      : dtype(attrs.Type("dtype")), row_shape(attrs.ShapeValue("element_shape_except0")) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const auto array, FindToRead(context, dtype));
    ASSIGN_OR_RETURN(const int64_t count, array->NumPieces());
    ASSIGN_OR_RETURN(Tensor lengths, context.Allocate(DataType::kInt64, {count}));
    std::vector<Tensor> pieces(count);
    PartialShape wanted = row_shape;
    for (int64_t i = 0; i < count; ++i) {
      ASSIGN_OR_RETURN(pieces[i], array->Read(i));
      if (pieces[i].rank() == 0) {
        return InvalidArgument("Concat saw a scalar shape at index ", i,
                               " but requires at least vectors.");
      }
      Shape row = pieces[i].shape().Sub(1, pieces[i].rank());
      if (!AreCompatible(wanted, row)) {
        return InvalidArgument("TensorArray has inconsistent shapes: the rows of element ", i,
                               " are ", row, ", not ", ToString(wanted));
      }
      wanted = std::move(row);
      lengths.mutable_data<int64_t>()[i] = pieces[i].dim(0);
    }
    ASSIGN_OR_RETURN(Tensor joined,
                     count == 0 ? NoRows(dtype, row_shape) : Concatenate(context, pieces, 0));
    context.set_output(0, std::move(joined));
    context.set_output(1, std::move(lengths));
    return absl::OkStatus();
  }

  DataType dtype;
  PartialShape row_shape;
};

struct SplitElements {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& /*handle*/, const Tensor& value,
                                    const Tensor& lengths) const {
    ASSIGN_OR_RETURN(const auto array, FindToWrite(context, value.dtype()));
    RETURN_IF_ERROR(CheckIsVector(lengths, "lengths"));
    RETURN_IF_ERROR(CheckHasRows(value));
    const uint64_t total = absl::c_accumulate(lengths.span<int64_t>(), uint64_t{0});  // May wrap.
    if (total != value.dim(0)) {
      return InvalidArgument("Expected sum of lengths to be equal to values.shape[0], but sum of ",
                             "lengths is ", static_cast<int64_t>(total),
                             " and value's shape is: ", value.shape());
    }
    ASSIGN_OR_RETURN(std::vector<Tensor> pieces, SplitRows(value, lengths.span<int64_t>()));
    const int64_t count = lengths.dim(0);
    ASSIGN_OR_RETURN(const int64_t size, array->GrowTo(count));
    if (size != count) {
      return InvalidArgument("TensorArray's size is not equal to the size of lengths (", size,
                             " vs. ", count,
                             "), and the TensorArray is not marked as dynamically resizeable");
    }
    array->MarkSplit(count);
    for (int64_t i = 0; i < count; ++i) {
      RETURN_IF_ERROR(array->Write(context.pool(), i, std::move(pieces[i])));
    }
    return TakeFlow(context);
  }
};

struct ArraySize {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const auto array, FindArray(context));
    ASSIGN_OR_RETURN(const int64_t size, array->Size());
    return MakeIntegers(DataType::kInt32, {}, {size});
  }
};

struct CloseArray {
  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const auto array, FindArray(context));
    array->Close();
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterTensorArrayOps(OpRegistry& ops) {
  RegisterResourceCodec<TensorArray>(
      "tensor array", [](const auto& array) { return array->Capture(); }, TensorArray::Load);
  ops.Add<NewArray>("TensorArrayV3").Add<CloseArray>("TensorArrayCloseV3");
  ops.Add<GradientArray>("TensorArrayGradV3").Add<GradientArray>("TensorArrayGradWithShape");
  ops.Add<WriteElement>("TensorArrayWriteV3").Add<ReadElement>("TensorArrayReadV3");
  ops.Add<ScatterElements>("TensorArrayScatterV3").Add<GatherElements>("TensorArrayGatherV3");
  ops.Add<SplitElements>("TensorArraySplitV3").Add<ConcatElements>("TensorArrayConcatV3");
  ops.Add<ArraySize>("TensorArraySizeV3");
}

}  // namespace tensord
