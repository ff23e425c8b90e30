#include "tensord/lib/kernels/array/patch_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "tensord/lib/kernels/array/layout.h"

namespace tensord {
namespace {

// How the window slides along one spatial axis.
struct PatchAxis {
  int64_t size;
  int64_t stride;
  int64_t rate;
};

// An attr with an entry for the batch, each spatial axis and the channels. Empty if it is rejected.
std::vector<int64_t> SpatialEntries(const Attrs& attrs, const char* name, size_t spatial_rank) {
  const std::vector<int64_t> all = attrs.Ints(name);
  const auto is_valid = [](int64_t x) {
    return x >= 1 && x <= std::numeric_limits<int32_t>::max();
  };
  if (all.size() != spatial_rank + 2) {
    attrs.Reject(InvalidArgument(name, " must have ", spatial_rank + 2, " entries"));
  } else if (all.front() != 1 || all.back() != 1) {
    attrs.Reject(Unimplemented("Only support ", name, " across space."));
  } else if (!std::all_of(all.begin(), all.end(), is_valid)) {
    attrs.Reject(OutOfRange(name, " is out of range."));
  } else {
    return {all.begin() + 1, all.end() - 1};
  }
  return {};
}

int64_t CeilDivide(int64_t a, int64_t b) { return a > 0 ? (a - 1) / b + 1 : 0; }

class ExtractPatches {
 public:
  explicit ExtractPatches(const Attrs& attrs) : pads_(attrs.String("padding") == "SAME") {
    const size_t rank = attrs.op() == "ExtractImagePatches" ? 2 : 3;
    const std::vector<int64_t> sizes = SpatialEntries(attrs, "ksizes", rank);
    const std::vector<int64_t> strides = SpatialEntries(attrs, "strides", rank);
    const std::vector<int64_t> rates =
        rank == 2 ? SpatialEntries(attrs, "rates", rank) : std::vector<int64_t>(rank, 1);
    if (!attrs.status().ok()) return;
    for (size_t i = 0; i < rank; ++i) axes_.push_back({sizes[i], strides[i], rates[i]});
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    const int rank = static_cast<int>(axes_.size());
    if (input.rank() != rank + 2) {
      return InvalidArgument("input must be ", rank + 2, "-dimensional, got ", input.shape());
    }
    Shape grid = {input.dim(0)};
    Shape window;
    Shape pads_before;
    for (int i = 0; i < rank; ++i) {
      const auto [size, stride, rate] = axes_[i];
      const int64_t length = input.dim(i + 1);
      const int64_t extent = (size - 1) * rate + 1;
      if (!pads_ && length - extent <= -2 * stride) {
        return InvalidArgument("Computed output size would be negative: a window of ", extent,
                               " on an input of ", length);
      }
      const int64_t count = CeilDivide(pads_ ? length : length - extent + 1, stride);
      grid.Append(count);
      window.Append(size);
      pads_before.Append(pads_ ? std::max<int64_t>((count - 1) * stride - length + extent, 0) / 2
                               : 0);
    }
    Shape shape = grid;
    shape.Append(window);
    shape.Append(input.dim(rank + 1));
    ASSIGN_OR_RETURN(Tensor patches, Tensor::Zeros(input.dtype(), shape));
    if (patches.num_elements() > 0) {
      CopyTaps(context, input, Layout(input.shape()), patches, Layout(shape), pads_before,
               rank - 1);
    }
    grid.Append(shape.Product(rank + 1, shape.rank()));
    return patches.Reshaped(grid);
  }

 private:
  // For each position in the window along the axes up to `axis`, copies what that position sees
  // wherever the window stands. The rest is padding.
  void CopyTaps(Context& context, const Tensor& input, const Layout& from, Tensor& patches,
                const Layout& to, const Shape& pads_before, int axis) const {
    if (axis < 0) return CopyStrided(context.pool(), input, from, patches, to);
    const auto [size, stride, rate] = axes_[axis];
    for (int64_t tap = 0; tap < size; ++tap) {
      const int64_t offset = tap * rate - pads_before[axis];
      const int64_t first = CeilDivide(-offset, stride);
      const int64_t end =
          std::min(patches.dim(axis + 1), CeilDivide(input.dim(axis + 1) - offset, stride));
      if (first >= end) continue;
      CopyTaps(context, input,
               Layout(from).Slice(axis + 1, first * stride + offset, end - first, stride), patches,
               Layout(to)
                   .Slice(axis + 1, first, end - first)
                   .Pick(static_cast<int>(axes_.size()) + axis + 1, tap),
               pads_before, axis - 1);
    }
  }

  bool pads_;
  std::vector<PatchAxis> axes_;
};

}  // namespace

void RegisterPatchOps(OpRegistry& ops) {
  ops.Add<ExtractPatches>("ExtractImagePatches").Add<ExtractPatches>("ExtractVolumePatches");
}

}  // namespace tensord
