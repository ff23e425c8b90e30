#include "tensord/lib/kernels/array/graph_ops.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "tensord/lib/kernels/array/integers.h"

namespace tensord {
namespace {

struct Const {
  explicit Const(const Attrs& attrs) : value(attrs.TensorValue("value")) {
    if (const DataType dtype = attrs.Type("dtype"); value.dtype() != dtype) {
      attrs.Reject(InvalidArgument("Type mismatch between value (", value.dtype(), ") and dtype (",
                                   dtype, ")"));
    }
  }

  absl::Status operator()(Context& context) const {
    context.set_output(0, value);
    return absl::OkStatus();
  }

  Tensor value;
};

// A placeholder that is fed is cut from the graph, so running one is an error.
struct Placeholder {
  explicit Placeholder(const Attrs& attrs)
      : message(absl::StrCat("You must feed a value for placeholder tensor '", attrs.node_name(),
                             "' with dtype ", attrs.Type("dtype"))) {
    const PartialShape shape = attrs.ShapeValue("shape");
    if (shape && shape->rank() > 0) absl::StrAppend(&message, " and shape ", *shape);
  }

  absl::Status operator()(Context& /*context*/) const { return InvalidArgument(message); }

  std::string message;
};

// Stands for an output of the branch that was not taken. Nothing reads its elements.
struct FakeParam {
  explicit FakeParam(const Attrs& attrs)
      : dtype(attrs.Type("dtype")), shape(attrs.ShapeValue("shape").value_or(Shape())) {
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::max<int64_t>(shape[axis], 0);
  }

  absl::StatusOr<Tensor> operator()(Context& /*context*/) const {
    return Tensor::Zeros(dtype, shape);
  }

  DataType dtype;
  Shape shape;
};

// Also serves the ops that promise a copy: a value that has been read never changes.
struct Forward {
  absl::Status operator()(Context& context) const {
    for (int i = 0; i < context.num_outputs(); ++i) context.set_output(i, context.TakeInput(i));
    return absl::OkStatus();
  }
};

// Stock's gradient functions pass between the two kinds of list argument with these.
struct Regroup : Forward {
  explicit Regroup(const Attrs& attrs) {
    const auto types = attrs.TypeList(attrs.op() == "_ListToArray" ? "Tin" : "out_types");
    if (types.size() != attrs.Int("N") ||
        std::count(types.begin(), types.end(), attrs.Type("T")) != types.size()) {
      attrs.Reject(InvalidArgument("The list must have N tensors of type T"));
    }
  }
};

struct RefSelect {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& position) const {
    ASSIGN_OR_RETURN(const int64_t index, ReadScalar(position, "Index"));
    const int count = context.num_inputs() - 1;
    if (InRange(index, count)) return context.TakeInput(static_cast<int>(index) + 1);
    return InvalidArgument("Index must be in the range [0, ", count, ") but got ", index);
  }
};

struct EnsureShape {
  explicit EnsureShape(const Attrs& attrs) : expected(attrs.ShapeValue("shape")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    if (!AreCompatible(input.shape(), expected)) {
      return InvalidArgument("Shape of tensor ", input.shape(),
                             " is not compatible with expected shape ", ToString(expected));
    }
    return context.TakeInput(0);
  }

  PartialShape expected;
};

struct GuaranteeConst {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    if (input.dtype() == DataType::kResource) {
      return InvalidArgument("Input tensor cannot be a resource variable handle.");
    }
    return context.TakeInput(0);
  }
};

}  // namespace

void RegisterGraphOps(OpRegistry& ops) {
  ops.Add<Const>("Const").Add<Const>("HostConst").Add<FakeParam>("FakeParam");
  ops.Add<Placeholder>("Placeholder").Add<Placeholder>("PlaceholderV2");
  ops.Add<EnsureShape>("EnsureShape").Add<GuaranteeConst>("GuaranteeConst");
  ops.Add<Regroup>("_ListToArray").Add<Regroup>("_ArrayToList").Add<RefSelect>("RefSelect");
  for (const char* op : {"DeepCopy", "IdentityN", "PlaceholderWithDefault", "PreventGradient",
                         "Snapshot", "StopGradient", "_EagerConst"}) {
    ops.Add<Forward>(op);
  }
}

}  // namespace tensord
