#include "tensord/lib/executor/initial_values.h"

#include <cstdint>
#include <utility>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/assigned_values.h"

namespace tensord {
namespace {

constexpr int64_t kMinElements = 4096;

// A constant that is malformed is left to the ordinary kernel, which refuses it.
bool IsLargeConstant(const Node& node) {
  if (node.kind != OpKind::kConst) return false;
  const tensorflow::TensorProto& value = node.attr("value").tensor();
  const absl::StatusOr<Shape> shape = DecodeShape(value.tensor_shape());
  return value.dtype() == node.attr("dtype").type() && shape.ok() &&
         shape->num_elements() >= kMinElements;
}

class InitialValueKernel final : public Kernel {
 public:
  explicit InitialValueKernel(const Node& constant)
      : Kernel({}), definition_(constant.def), value_(constant.attr("value").tensor()) {}

  absl::Status Compute(Context& context) const override {
    ASSIGN_OR_RETURN(Tensor value, DecodeTensor(value_));
    context.set_output(0, std::move(value));
    return absl::OkStatus();
  }

 private:
  const std::shared_ptr<const tensorflow::NodeDef> definition_;  // Owns `value_`.
  const tensorflow::TensorProto& value_;
};

}  // namespace

absl::flat_hash_set<NodeId> FindInitialValues(const Graph& graph) {
  absl::flat_hash_set<NodeId> constants = FindAssignedValues(graph);
  absl::erase_if(constants, [&](NodeId id) { return !IsLargeConstant(graph[id]); });
  return constants;
}

std::shared_ptr<const Kernel> MakeInitialValueKernel(const Node& constant) {
  return std::make_shared<InitialValueKernel>(constant);
}

}  // namespace tensord
