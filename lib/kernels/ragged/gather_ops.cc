#include "tensord/lib/kernels/ragged/gather_ops.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "tensord/lib/framework/coded_types.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/ragged/ragged_tensor.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

struct RaggedGather {
  absl::Status operator()(Context& context) const {
    const Tensor& indices = context.inputs().back();
    ASSIGN_OR_RETURN(const RaggedTensor params,
                     RaggedTensor::Make(context.inputs().first(context.num_inputs() - 1)));
    const Integers rows(indices);
    std::vector<RaggedTensor::RowRange> ranges(rows.size());
    for (int64_t i = 0; i < rows.size(); ++i) {
      if (!InRange(rows[i], params.num_rows())) {
        return InvalidArgument("indices", PositionText(indices.shape(), i), " = ", rows[i],
                               " is not in [0, ", params.num_rows(), ")");
      }
      ranges[i] = {&params, rows[i], rows[i] + 1};
    }
    ASSIGN_OR_RETURN(RaggedTensor result, indices.rank() == 0
                                              ? params.Row(rows[0])
                                              : RaggedTensor::Join(params, std::move(ranges)));
    RETURN_IF_ERROR(result.Arrange(indices.shape(), params.splits(0).dtype()));
    return result.SetOutputs(context);
  }
};

}  // namespace

void RegisterRaggedGatherOps(OpRegistry& ops) {
  ops.Add<RaggedGather>("RaggedGather", {{"Tvalues", kEntryTypes | kQuantizedTypes}});
}

}  // namespace tensord
