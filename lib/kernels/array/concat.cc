#include "tensord/lib/kernels/array/concat.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tensord/lib/kernels/array/row_copier.h"

namespace tensord {
namespace {

// Narrow parts share cache lines of the result, so all of them are copied for this many rows
// before going on.
constexpr int64_t kBlockRows = 64;
// For one row of one part, beside its bytes. The hardware does not see the next one coming.
constexpr double kNanosPerRun = 6;

// Each tensor is a matrix whose rows span the axes from `axis` on. One piece of work is one block
// of rows of one part.
absl::StatusOr<Tensor> JoinRows(Context& context, absl::Span<const Tensor> parts, Shape shape,
                                int axis) {
  if (parts.size() == 1 && shape.num_elements() >= 0) return parts[0].Reshaped(std::move(shape));
  ASSIGN_OR_RETURN(Tensor result, context.Allocate(parts[0].dtype(), std::move(shape)));
  if (result.num_elements() == 0) return result;
  const int64_t rows = result.shape().Product(0, axis);
  const auto num_parts = static_cast<int64_t>(parts.size());
  const auto row_bytes = static_cast<int64_t>(result.num_bytes()) / rows;
  const auto copy_pieces = [&](int64_t begin, int64_t end) {
    for (int64_t block = begin / num_parts, piece = block * num_parts; piece < end; ++block) {
      const int64_t last_row = std::min(rows, (block + 1) * kBlockRows);
      char* column = result.mutable_data();
      for (const Tensor& part : parts) {
        const RowCopier copy(part.dtype(), part.shape().Product(axis, part.rank()));
        if (piece >= begin && piece < end) {
          for (int64_t row = block * kBlockRows; row < last_row; ++row) {
            copy(part.data() + row * copy.bytes(), column + row * row_bytes);
          }
        }
        column += copy.bytes();
        ++piece;
      }
    }
  };
  const int64_t pieces = (rows + kBlockRows - 1) / kBlockRows * num_parts;
  const double nanos = RowCopier(result.dtype(), result.num_elements()).nanos() +
                       kNanosPerRun * static_cast<double>(rows * num_parts);
  context.pool().ParallelFor(pieces, nanos / static_cast<double>(pieces), copy_pieces);
  return result;
}

bool MatchOutside(const Shape& a, const Shape& b, int axis) {
  if (a.rank() != b.rank()) return false;
  for (int i = 0; i < a.rank(); ++i) {
    if (i != axis && a[i] != b[i]) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<Tensor> Concatenate(Context& context, absl::Span<const Tensor> parts, int axis) {
  Shape shape = parts[0].shape();
  for (size_t i = 1; i < parts.size(); ++i) {
    if (!MatchOutside(shape, parts[i].shape(), axis)) {
      return InvalidArgument("Cannot concatenate along axis ", axis,
                             ": shape[0] = ", parts[0].shape(), " vs. shape[", i,
                             "] = ", parts[i].shape());
    }
    if (__builtin_add_overflow(shape[axis], parts[i].dim(axis), &shape[axis])) {
      return InvalidArgument("The concatenated dimension is too large");
    }
  }
  return JoinRows(context, parts, std::move(shape), axis);
}

absl::StatusOr<Tensor> Stack(Context& context, absl::Span<const Tensor> parts, int axis) {
  Shape shape = parts[0].shape();
  for (size_t i = 1; i < parts.size(); ++i) {
    if (parts[i].shape() == shape) continue;
    return InvalidArgument("Shapes of all inputs must match: values[0].shape = ", shape,
                           " != values[", i, "].shape = ", parts[i].shape());
  }
  shape.Insert(axis, static_cast<int64_t>(parts.size()));
  return JoinRows(context, parts, std::move(shape), axis);
}

}  // namespace tensord
