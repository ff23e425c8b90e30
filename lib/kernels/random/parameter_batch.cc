#include "tensord/lib/kernels/random/parameter_batch.h"

#include <utility>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/broadcast.h"
#include "tensord/lib/kernels/math/cast.h"

namespace tensord {

absl::StatusOr<ParameterBatch> ParameterBatch::Read(ThreadPool& pool, const Tensor& dims,
                                                    Dims meaning,
                                                    absl::Span<const Tensor> parameters,
                                                    DataType dtype) {
  Shape common;
  for (const Tensor& parameter : parameters) {
    ASSIGN_OR_RETURN(common, BroadcastShapes(common, parameter.shape()));
  }
  RETURN_IF_ERROR(CheckVector(dims, "shape"));
  ASSIGN_OR_RETURN(Shape shape, ReadDims(dims, "shape"));
  if (meaning == Dims::kLeading) shape.Append(common);
  if (shape.rank() < common.rank() ||
      shape.Sub(shape.rank() - common.rank(), shape.rank()) != common) {
    return InvalidArgument("Shape passed in must end with broadcasted shape. Got ", shape,
                           " for parameters of shape ", common);
  }
  ParameterBatch batch;
  ASSIGN_OR_RETURN(batch.samples, Tensor::Allocate(dtype, std::move(shape)));
  for (const Tensor& parameter : parameters) {
    ASSIGN_OR_RETURN(Tensor values, CastTensor(parameter, dtype, pool));
    if (values.shape() != common) {
      ASSIGN_OR_RETURN(values, BroadcastTensor(values, common, pool));
    }
    batch.parameters.push_back(std::move(values));
  }
  return batch;
}

}  // namespace tensord
