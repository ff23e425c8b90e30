#include "tensord/lib/kernels/array/concat.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/functional/function_ref.h"
#include "tensord/lib/kernels/array/row_copier.h"

namespace tensord {
namespace {

// Narrow parts share cache lines of the whole, so all of them are copied for this many rows
// before going on.
constexpr int64_t kBlockRows = 64;
// For one row of one part, beside its bytes. The hardware does not see the next one coming.
constexpr double kNanosPerRun = 6;

// Some rows of one part, and where they lie in the whole. Offsets and steps are in bytes.
struct Block {
  RowCopier copy;
  size_t part;
  int64_t rows;
  int64_t part_offset;
  int64_t whole_offset;
  int64_t whole_step;
};

// Each tensor is a matrix whose rows span the axes from `axis` on.
void ForEachBlock(ThreadPool& pool, const Tensor& whole, absl::Span<const Tensor> parts, int axis,
                  absl::FunctionRef<void(Block)> visit) {
  if (whole.num_elements() == 0) return;
  const int64_t rows = whole.shape().Product(0, axis);
  const auto num_parts = static_cast<int64_t>(parts.size());
  const auto row_bytes = static_cast<int64_t>(whole.num_bytes()) / rows;
  const auto visit_range = [&](int64_t begin, int64_t end) {
    for (int64_t band = begin / num_parts, block = band * num_parts; block < end; ++band) {
      const int64_t top = band * kBlockRows;
      int64_t whole_offset = top * row_bytes;
      for (size_t i = 0; i < parts.size(); ++i, ++block) {
        const RowCopier copy(whole.dtype(), parts[i].shape().Product(axis, parts[i].rank()));
        if (block >= begin && block < end) {
          visit({copy, i, std::min(kBlockRows, rows - top), top * copy.bytes(), whole_offset,
                 row_bytes});
        }
        whole_offset += copy.bytes();
      }
    }
  };
  const int64_t blocks = (rows + kBlockRows - 1) / kBlockRows * num_parts;
  const double nanos = RowCopier(whole.dtype(), whole.num_elements()).nanos() +
                       kNanosPerRun * static_cast<double>(rows * num_parts);
  pool.ParallelFor(blocks, nanos / static_cast<double>(blocks), visit_range);
}

template <size_t kBytes>
void CopyWords(int64_t count, const char* from, int64_t from_step, char* to, int64_t to_step) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, kBytes);
}

// A column of single numbers has a loop of its own, since a test for each would halve its speed.
void CopyBlock(const Block& block, const char* from, int64_t from_step, char* to, int64_t to_step) {
  if (block.copy.bytes() == 4) return CopyWords<4>(block.rows, from, from_step, to, to_step);
  if (block.copy.bytes() == 8) return CopyWords<8>(block.rows, from, from_step, to, to_step);
  CopySpacedRows(block.copy, block.rows, from, from_step, to, to_step);
}

absl::StatusOr<Tensor> JoinRows(Context& context, absl::Span<const Tensor> parts, Shape shape,
                                int axis) {
  if (parts.size() == 1 && shape.num_elements() >= 0) return parts[0].Reshaped(std::move(shape));
  ASSIGN_OR_RETURN(Tensor whole, context.Allocate(parts[0].dtype(), std::move(shape)));
  ForEachBlock(context.pool(), whole, parts, axis, [&](const Block block) {
    const char* const from = parts[block.part].data() + block.part_offset;
    char* const to = whole.mutable_data() + block.whole_offset;
    CopyBlock(block, from, block.copy.bytes(), to, block.whole_step);
  });
  return whole;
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

void Separate(ThreadPool& pool, const Tensor& whole, int axis, absl::Span<Tensor> parts) {
  ForEachBlock(pool, whole, parts, axis, [&](const Block block) {
    const char* const from = whole.data() + block.whole_offset;
    char* const to = parts[block.part].mutable_data() + block.part_offset;
    CopyBlock(block, from, block.whole_step, to, block.copy.bytes());
  });
}

}  // namespace tensord
