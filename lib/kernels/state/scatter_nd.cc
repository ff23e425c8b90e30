#include "tensord/lib/kernels/state/scatter_nd.h"

#include <cstdint>
#include <cstring>
#include <vector>

#include "tensord/lib/kernels/state/rows.h"

namespace tensord {

absl::Status ScatterNd(ThreadPool& pool, Combiner combiner, const Tensor& indices,
                       const Tensor& updates, BadIndices bad_indices, Tensor& target) {
  const auto mismatch = [&] {
    return InvalidArgument("Cannot scatter updates ", updates.shape(), " with indices ",
                           indices.shape(), " into shape ", target.shape());
  };
  if (target.rank() == 0 || indices.rank() == 0 || updates.rank() == 0) return mismatch();
  if (indices.num_elements() == 0 && updates.num_elements() == 0) return absl::OkStatus();
  // A vector is a list of positions along the first axis.
  const Tensor tuples = indices.rank() == 1 ? indices.Reshaped({indices.dim(0), 1}) : indices;
  ASSIGN_OR_RETURN(const Tensor slices, FlattenNdIndices(tuples, target.shape(), bad_indices));
  const Shape slice_shape =
      target.shape().Sub(static_cast<int>(tuples.shape().dims().back()), target.rank());
  Shape expected = slices.shape();
  expected.Append(slice_shape);
  if (updates.shape() != expected || target.num_elements() == 0) return mismatch();

  const int64_t width = slice_shape.num_elements();
  std::vector<RowOffsets> rows;
  rows.reserve(slices.num_elements());
  for (int64_t i = 0; i < slices.num_elements(); ++i) {
    const int64_t slice = slices.data<int64_t>()[i];
    if (slice >= 0) rows.push_back({slice * width, i * width});
  }
  Tensor operand = updates;
  if (updates.dtype() == DataType::kBool && combiner == Combiner::kAdd) {
    // The sum of flags is their "or", which is the maximum of their bytes.
    combiner = Combiner::kMax;
    ASSIGN_OR_RETURN(operand, Tensor::Allocate(DataType::kUint8, updates.shape()));
    std::memcpy(operand.mutable_data(), updates.data(), updates.num_bytes());
  }
  return Combine(pool, combiner, target.data(), operand, target.mutable_data(), {rows, 0, width});
}

}  // namespace tensord
