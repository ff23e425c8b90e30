#include "tensord/lib/kernels/math/in_batches.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace tensord {
namespace {

// The axes of `batch`, and then those of `tensor` after its first `replaced`.
Shape WithBatch(Shape batch, const Tensor& tensor, int replaced) {
  batch.Append(tensor.shape().Sub(replaced, tensor.rank()));
  return batch;
}

absl::Status ComputeParts(const Kernel& kernel, BatchAxes axes, const Shape& batch,
                          Context& context) {
  const int64_t size = batch.num_elements();
  std::vector<Tensor> results(context.num_outputs());
  const auto compute = [&](BatchPart part) -> absl::Status {
    std::vector<Tensor> inputs(context.inputs().begin(), context.inputs().end());
    for (int i = 0; i < axes.num_inputs; ++i) {
      inputs[i] = part.Of(inputs[i].Reshaped(WithBatch({size}, inputs[i], axes.rank)));
    }
    std::vector<Tensor> outputs(results.size());
    Context of_part(context.step(), context.device(), absl::MakeSpan(inputs),
                    absl::MakeSpan(outputs), context.position());
    RETURN_IF_ERROR(kernel.Compute(of_part));
    for (size_t i = 0; i < results.size(); ++i) {
      RETURN_IF_ERROR(part.Store(std::move(outputs[i]), results[i]));
    }
    return absl::OkStatus();
  };
  const Tensor& first = context.input(0);
  RETURN_IF_ERROR(ForEachBatchPart(first.dtype(), size, first.num_elements(), compute));
  for (int i = 0; i < context.num_outputs(); ++i) {
    context.set_output(i, results[i].Reshaped(WithBatch(batch, results[i], 1)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status BatchPart::Store(Tensor result, Tensor& batch) const {
  if (is_whole()) {
    batch = std::move(result);
    return absl::OkStatus();
  }
  if (begin == 0) {
    ASSIGN_OR_RETURN(batch, Tensor::Allocate(result.dtype(), WithBatch({batch_size}, result, 1)));
  }
  std::memcpy(Of(batch).mutable_data(), result.data(), result.num_bytes());
  return absl::OkStatus();
}

absl::Status ForEachBatchPart(DataType dtype, int64_t batch_size, int64_t num_elements,
                              absl::FunctionRef<absl::Status(BatchPart)> visit) {
  if (num_elements <= kElementsInBatchPart || ComputeType(dtype) == dtype) {
    return visit({0, batch_size, batch_size});
  }
  const int64_t step = std::max<int64_t>(1, kElementsInBatchPart / (num_elements / batch_size));
  for (int64_t begin = 0; begin < batch_size; begin += step) {
    RETURN_IF_ERROR(visit({begin, std::min(begin + step, batch_size), batch_size}));
  }
  return absl::OkStatus();
}

absl::Status ComputeInBatches(const Kernel& kernel, BatchAxes axes, Context& context) {
  if (axes.rank < 1) return kernel.Compute(context);
  const Shape batch = context.input(0).shape().Sub(0, axes.rank);
  for (const Tensor& input : context.inputs().first(axes.num_inputs)) {
    if (input.rank() < axes.rank || input.shape().Sub(0, axes.rank) != batch) {
      return kernel.Compute(context);
    }
  }
  const absl::Status status = ComputeParts(kernel, axes, batch, context);
  // An error about the input would name the shape of a part, so the kernel gets to see the whole.
  return status.ok() || absl::IsResourceExhausted(status) ? status : kernel.Compute(context);
}

}  // namespace tensord
