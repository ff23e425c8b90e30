#include "tensord/lib/kernels/state/scatter_nd.h"

#include "tensord/platform/memory_limit.h"

namespace tensord {

absl::StatusOr<NdSlices> FindNdSlices(const Tensor& indices, const Shape& updates,
                                      BadIndices bad_indices, const Shape& target) {
  if (target.rank() == 0 || indices.rank() == 0 || updates.rank() == 0) {
    return InvalidArgument("Output, indices and updates must be at least 1-D, got shapes ", target,
                           ", ", indices.shape(), " and ", updates);
  }
  if (indices.num_elements() == 0 && updates.num_elements() == 0) return NdSlices();
  if (target.num_elements() == 0) {
    return InvalidArgument("Indices and updates specified for empty output of shape ", target);
  }
  // A vector is a list of positions along the first axis.
  const Tensor tuples = indices.rank() == 1 ? indices.Reshaped({indices.dim(0), 1}) : indices;
  ASSIGN_OR_RETURN(const Tensor numbers, FlattenNdIndices(tuples, target, bad_indices));
  const auto depth = static_cast<int>(tuples.shape().dims().back());
  const Shape slice_shape = target.Sub(depth, target.rank());
  const int outer = numbers.rank();
  if (updates.rank() < outer || updates.Sub(0, outer) != numbers.shape()) {
    return InvalidArgument("Dimensions [0,", outer, ") of indices[shape=", indices.shape(),
                           "] must match dimensions [0,", outer, ") of updates[shape=", updates,
                           "]");
  }
  if (updates.Sub(outer, updates.rank()) != slice_shape) {
    return InvalidArgument("Dimensions [", depth, ",", target.rank(), ") of input[shape=", target,
                           "] must match dimensions [", outer, ",", updates.rank(),
                           ") of updates[shape=", updates, "]");
  }

  // The list, and its copies when it is sorted into shards.
  if (!HasRoomFor(3.0 * sizeof(RowOffsets) * static_cast<double>(numbers.num_elements()))) {
    return OutOfMemory(absl::StrCat("listing ", numbers.num_elements(), " slices to update"));
  }
  NdSlices slices = {{}, slice_shape.num_elements()};
  slices.list.reserve(numbers.num_elements());
  for (int64_t i = 0; i < numbers.num_elements(); ++i) {
    const int64_t slice = numbers.data<int64_t>()[i];
    if (slice >= 0) slices.list.push_back({slice * slices.width, i * slices.width});
  }
  return slices;
}

absl::Status ScatterNd(ThreadPool& pool, Combiner combiner, const Tensor& indices,
                       const Tensor& updates, BadIndices bad_indices, Tensor& target) {
  ASSIGN_OR_RETURN(const NdSlices slices,
                   FindNdSlices(indices, updates.shape(), bad_indices, target.shape()));
  if (slices.list.empty()) return absl::OkStatus();
  return Combine(pool, combiner, target.data(), updates, target.mutable_data(),
                 {slices.list, 0, slices.width});
}

}  // namespace tensord
