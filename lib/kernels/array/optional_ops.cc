#include "tensord/lib/kernels/array/optional_ops.h"

#include <memory>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/containers.h"

namespace tensord {
namespace {

// OptionalNone is this with no inputs.
struct FromValue {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    auto optional = std::make_shared<Optional>();
    for (int i = 0; i < context.num_inputs(); ++i) {
      RETURN_IF_ERROR(optional->Append(context.TakeInput(i)));
    }
    return WrapVariant(std::move(optional));
  }
};

struct HasValue {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const auto optional, UnwrapVariant<Optional>(handle));
    return Tensor::Scalar(optional->size() > 0);
  }
};

struct GetValue {
  explicit GetValue(const Attrs& attrs)
      : types(attrs.TypeList("output_types")), shapes(attrs.Shapes("output_shapes")) {
    if (types.size() != shapes.size()) {
      attrs.Reject(InvalidArgument("output_types and output_shapes must have the same length"));
    }
  }

  absl::Status operator()(Context& context, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const auto optional, UnwrapVariant<Optional>(handle));
    if (optional->size() == 0) return InvalidArgument("The given optional does not have a value.");
    if (optional->size() != types.size()) {
      return InvalidArgument("The given optional has ", optional->size(), " components, expected ",
                             types.size());
    }
    for (int i = 0; i < context.num_outputs(); ++i) {
      const Tensor& item = optional->items()[i];
      if (item.dtype() != types[i] || !AreCompatible(item.shape(), shapes[i])) {
        return InvalidArgument("Component ", i, " of the optional is ", item.dtype(), item.shape(),
                               ", expected ", types[i], ToString(shapes[i]));
      }
      context.set_output(i, item);
    }
    return absl::OkStatus();
  }

  std::vector<DataType> types;
  std::vector<PartialShape> shapes;
};

}  // namespace

void RegisterOptionalOps(OpRegistry& ops) {
  ops.Add<FromValue>("OptionalFromValue").Add<FromValue>("OptionalNone");
  ops.Add<HasValue>("OptionalHasValue").Add<GetValue>("OptionalGetValue");
}

}  // namespace tensord
