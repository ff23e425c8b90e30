#include "tensord/lib/kernels/array/scatter_nd.h"

#include <cstdint>

#include "tensord/lib/kernels/array/row_copier.h"

namespace tensord {

absl::Status ScatterNd(const Tensor& indices, const Tensor& updates, Combiner combine,
                       BadIndices bad_indices, Tensor& target) {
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

  const int64_t slice_elements = slice_shape.num_elements();
  const RowCopier copy(target.dtype(), slice_elements);
  const char* update = updates.data();
  for (const int64_t slice : slices.span<int64_t>()) {
    if (slice >= 0) {
      char* to = target.mutable_data() + slice * copy.bytes();
      combine == nullptr ? copy(update, to) : combine(update, to, slice_elements);
    }
    update += copy.bytes();
  }
  return absl::OkStatus();
}

}  // namespace tensord
