#include "tensord/lib/kernels/math/compute_type.h"

#include <utility>
#include <vector>

#include "tensord/lib/kernels/math/cast.h"

namespace tensord {

DataType ElementType(const Attrs& attrs) {
  return attrs.Has("T") ? attrs.Type("T") : DataType::kBool;
}

absl::Status ComputeWidened(const Kernel& kernel, DataType narrow, int data_outputs,
                            Context& context) {
  const DataType wide = ComputeType(narrow);
  std::vector<Tensor> inputs(context.inputs().begin(), context.inputs().end());
  for (Tensor& input : inputs) {
    if (input.dtype() != narrow) continue;
    ASSIGN_OR_RETURN(input, CastTensor(input, wide, context.pool()));
  }
  std::vector<Tensor> outputs(context.num_outputs());
  Context widened(context.step(), context.device(), absl::MakeSpan(inputs), absl::MakeSpan(outputs),
                  context.position());
  RETURN_IF_ERROR(kernel.Compute(widened));
  for (int i = 0; i < context.num_outputs(); ++i) {
    if (i < data_outputs && outputs[i].dtype() == wide) {
      ASSIGN_OR_RETURN(outputs[i], CastTensor(outputs[i], narrow, context.pool()));
    }
    context.set_output(i, std::move(outputs[i]));
  }
  return absl::OkStatus();
}

}  // namespace tensord
