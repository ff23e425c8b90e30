#include "tensord/lib/kernels/array/layout.h"

#include <xmmintrin.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <utility>

#include "tensord/lib/framework/prefetch.h"
#include "tensord/lib/kernels/array/row_copier.h"

namespace tensord {
namespace {

// One loop of a copy. Steps are in bytes.
struct Loop {
  int64_t count;
  int64_t from_step;
  int64_t to_step;
};

// Loops of one iteration are dropped, and the product of the other counts fits in an int64.
constexpr int kMaxLoops = 64;
// The unit of parallel work.
constexpr int64_t kTileBytes = 16 << 10;
// A transposed tile is square and small, so that the lines of both sides stay in the L1 cache.
constexpr int64_t kTransposedTileSide = 32;
constexpr int64_t kConflictingStepBytes = 1024;
// A view may keep alive this many times its own size, or a few pages.
constexpr size_t kMaxViewOverhead = 16;
constexpr size_t kSmallBufferBytes = 16 << 10;

template <int64_t kBytes>
void CopyLine(const char* from, char* to, Loop line) {
  // Blocks of a fixed size become vector stores.
  constexpr int64_t kBlock = 64 / kBytes;
  if (line.from_step == 0 && line.to_step == kBytes && line.count >= kBlock) {
    std::array<char, kBlock * kBytes> block;
    for (int64_t i = 0; i < kBlock; ++i) std::memcpy(&block[i * kBytes], from, kBytes);
    for (; line.count >= kBlock; line.count -= kBlock, to += block.size()) {
      std::memcpy(to, block.data(), block.size());
    }
  }
  for (int64_t i = 0; i < line.count; ++i) {
    std::memcpy(to + i * line.to_step, from + i * line.from_step, kBytes);
  }
}

// Transposes words of 4 bytes in squares of four. The last in each direction overlaps the one
// before.
void TransposeWords(const char* from, char* to, Loop rows, Loop columns) {
  // The lines of a tile lie too far apart for the hardware to foresee them.
  for (int64_t i = 0; i < columns.count; ++i) {
    PrefetchRow(from + i * columns.from_step, 4 * rows.count + 60);
  }
  for (int64_t i = 0; i < rows.count; ++i)
    PrefetchRow(to + i * rows.to_step, 4 * columns.count + 60);
  for (int64_t row = 0; row < rows.count; row += 4) {
    const int64_t top = std::min(row, rows.count - 4);
    for (int64_t column = 0; column < columns.count; column += 4) {
      const int64_t left = std::min(column, columns.count - 4);
      const auto load = [&](int64_t i) {
        return _mm_loadu_ps(reinterpret_cast<const float*>(from + (left + i) * columns.from_step) +
                            top);
      };
      const auto store = [&](int64_t i, __m128 words) {
        _mm_storeu_ps(reinterpret_cast<float*>(to + (top + i) * rows.to_step) + left, words);
      };
      __m128 a = load(0);
      __m128 b = load(1);
      __m128 c = load(2);
      __m128 d = load(3);
      _MM_TRANSPOSE4_PS(a, b, c, d);
      store(0, a);
      store(1, b);
      store(2, c);
      store(3, d);
    }
  }
}

template <int64_t kBytes>
void CopyLines(const char* from, char* to, Loop rows, Loop columns) {
  // Lines this far apart evict one another from the cache, so each is read once, into a buffer.
  constexpr int64_t kLineBytes = kTransposedTileSide * kBytes;
  std::array<char, kTransposedTileSide * kLineBytes> staged;
  if (columns.from_step > 0 && columns.from_step % kConflictingStepBytes == 0 &&
      rows.from_step == kBytes && rows.count == kTransposedTileSide &&
      columns.count <= kTransposedTileSide) {
    for (int64_t i = 0; i < columns.count; ++i) {
      std::memcpy(&staged[i * kLineBytes], from + i * columns.from_step, kLineBytes);
    }
    from = staged.data();
    columns.from_step = kLineBytes;
  }
  if (kBytes == 4 && rows.from_step == 4 && columns.to_step == 4 && rows.count >= 4 &&
      columns.count >= 4) {
    return TransposeWords(from, to, rows, columns);
  }
  for (int64_t row = 0; row < rows.count; ++row) {
    CopyLine<kBytes>(from + row * rows.from_step, to + row * rows.to_step, columns);
  }
}

// A strided copy as nested loops. The last two count the tiles of a plane of rows and columns.
class TiledCopy {
 public:
  TiledCopy(DataType dtype, const Layout& from, const Layout& to)
      : dtype_(dtype), element_bytes_(DataTypeSize(dtype)) {
    MergeAxes(from, to);
    columns_ = TakeLoop(num_loops_ - 1);
    // Where the columns stride through the source, the rows should be what is contiguous there.
    int contiguous = num_loops_ - 1;
    while (contiguous >= 0 && loops_[contiguous].from_step != element_bytes_) --contiguous;
    const bool transposed = contiguous >= 0 && columns_.from_step > element_bytes_;
    rows_ = TakeLoop(transposed ? contiguous : num_loops_ - 1);

    const int64_t tile_elements =
        transposed ? kTransposedTileSide * kTransposedTileSide : kTileBytes / element_bytes_;
    tile_columns_ = std::min(columns_.count, transposed ? kTransposedTileSide : tile_elements);
    tile_rows_ = std::min(rows_.count, tile_elements / tile_columns_);
    AddTileLoop(rows_, tile_rows_);
    AddTileLoop(columns_, tile_columns_);
  }

  int64_t num_tiles() const {
    int64_t tiles = 1;
    for (int i = 0; i < num_loops_; ++i) tiles *= loops_[i].count;
    return tiles;
  }

  double nanos_per_tile() const {
    const double per_row = columns_.from_step > element_bytes_
                               ? static_cast<double>(tile_columns_)
                               : RowCopier(dtype_, tile_columns_).nanos();
    return per_row * static_cast<double>(tile_rows_);
  }

  void CopyTiles(const char* from, char* to, int64_t begin, int64_t end) const {
    std::array<int64_t, kMaxLoops> iteration;
    int64_t from_at = 0;
    int64_t to_at = 0;
    const auto advance = [&](int loop, int64_t iterations) {
      iteration[loop] += iterations;
      from_at += iterations * loops_[loop].from_step;
      to_at += iterations * loops_[loop].to_step;
    };
    std::fill_n(iteration.begin(), num_loops_, 0);
    for (int64_t loop = num_loops_ - 1, rest = begin; rest > 0; rest /= loops_[loop--].count) {
      advance(static_cast<int>(loop), rest % loops_[loop].count);
    }
    for (int64_t tile = begin; tile < end; ++tile) {
      Loop rows = rows_;
      Loop columns = columns_;
      rows.count = std::min(tile_rows_, rows.count - iteration[num_loops_ - 2] * tile_rows_);
      columns.count =
          std::min(tile_columns_, columns.count - iteration[num_loops_ - 1] * tile_columns_);
      CopyTile(from + from_at, to + to_at, rows, columns);
      for (int loop = num_loops_ - 1; loop >= 0; --loop) {
        advance(loop, 1);
        if (iteration[loop] < loops_[loop].count) break;
        advance(loop, -iteration[loop]);
      }
    }
  }

 private:
  // Neighbouring axes become one loop where both sides allow it.
  void MergeAxes(const Layout& from, const Layout& to) {
    for (int axis = 0; axis < from.shape().rank(); ++axis) {
      Loop loop = {from.shape()[axis], from.stride(axis) * element_bytes_,
                   to.stride(axis) * element_bytes_};
      if (loop.count == 1) continue;
      if (num_loops_ > 0 && loops_[num_loops_ - 1].from_step == loop.count * loop.from_step &&
          loops_[num_loops_ - 1].to_step == loop.count * loop.to_step) {
        loop.count *= loops_[--num_loops_].count;
      }
      loops_[num_loops_++] = loop;
    }
  }

  // A loop of one iteration stands in for a missing one.
  Loop TakeLoop(int index) {
    if (index < 0) return {1, element_bytes_, element_bytes_};
    const Loop taken = loops_[index];
    std::copy(loops_.begin() + index + 1, loops_.begin() + num_loops_, loops_.begin() + index);
    --num_loops_;
    return taken;
  }

  void AddTileLoop(Loop whole, int64_t tile) {
    loops_[num_loops_++] = {(whole.count + tile - 1) / tile, whole.from_step * tile,
                            whole.to_step * tile};
  }

  void CopyTile(const char* from, char* to, Loop rows, Loop columns) const {
    if (columns.from_step == element_bytes_ && columns.to_step == element_bytes_) {
      return CopySpacedRows(RowCopier(dtype_, columns.count), rows.count, from, rows.from_step, to,
                            rows.to_step);
    }
    switch (IsPlain(dtype_) ? element_bytes_ : 0) {
      case 1:
        return CopyLines<1>(from, to, rows, columns);
      case 2:
        return CopyLines<2>(from, to, rows, columns);
      case 4:
        return CopyLines<4>(from, to, rows, columns);
      case 8:
        return CopyLines<8>(from, to, rows, columns);
      default:
        for (int64_t row = 0; row < rows.count; ++row) {
          CopySpacedRows(RowCopier(dtype_, 1), columns.count, from + row * rows.from_step,
                         columns.from_step, to + row * rows.to_step, columns.to_step);
        }
    }
  }

  DataType dtype_;
  int64_t element_bytes_;
  std::array<Loop, kMaxLoops> loops_;
  int num_loops_ = 0;
  Loop rows_;
  Loop columns_;
  int64_t tile_rows_;
  int64_t tile_columns_;
};

bool IsContiguous(const Layout& layout) {
  int64_t expected = 1;
  for (int axis = layout.shape().rank() - 1; axis >= 0; --axis) {
    if (layout.shape()[axis] != 1 && layout.stride(axis) != expected) return false;
    expected *= layout.shape()[axis];
  }
  return true;
}

}  // namespace

Layout::Layout(const Shape& shape) : shape_(shape), strides_(shape) {
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides_[axis] = stride;
    stride *= shape[axis];
  }
}

Layout& Layout::Slice(int axis, int64_t begin, int64_t count, int64_t step) {
  // An unused start or step may be large enough to overflow.
  if (count > 0) offset_ += begin * strides_[axis];
  if (count > 1) strides_[axis] *= step;
  shape_[axis] = count;
  return *this;
}

Layout& Layout::Pick(int axis, int64_t position) {
  offset_ += position * strides_[axis];
  shape_.Remove(axis);
  strides_.Remove(axis);
  return *this;
}

Layout& Layout::Repeat(int axis, int64_t count) {
  shape_.Insert(axis, count);
  strides_.Insert(axis, 0);
  return *this;
}

Layout& Layout::Fold(int axis, int64_t inner) {
  shape_.Insert(axis + 1, inner);
  strides_.Insert(axis + 1, strides_[axis]);
  shape_[axis] /= inner;
  strides_[axis] *= inner;
  return *this;
}

Layout& Layout::Permute(absl::Span<const int64_t> order) {
  const Layout before = *this;
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    shape_[axis] = before.shape_.dims()[order[axis]];
    strides_[axis] = before.strides_.dims()[order[axis]];
  }
  return *this;
}

absl::StatusOr<Layout> BroadcastLayout(const Shape& from, const Shape& to) {
  const auto mismatch = [&] {
    return InvalidArgument("Incompatible shapes. Unable to broadcast tensor of shape ", from,
                           " to ", to);
  };
  const int added = to.rank() - from.rank();
  if (added < 0 || to.num_elements() < 0) return mismatch();
  Layout layout(from);
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (axis < added) {
      layout.Repeat(axis, to[axis]);
    } else if (from[axis - added] == 1) {
      layout.Slice(axis, 0, to[axis], 0);
    } else if (from[axis - added] != to[axis]) {
      return mismatch();
    }
  }
  return layout;
}

void CopyStrided(ThreadPool& pool, const Tensor& from, const Layout& from_layout, Tensor& to,
                 const Layout& to_layout) {
  const absl::Span<const int64_t> dims = from_layout.shape().dims();
  if (std::find(dims.begin(), dims.end(), 0) != dims.end()) return;
  const TiledCopy copy(from.dtype(), from_layout, to_layout);
  const int64_t element_bytes = DataTypeSize(from.dtype());
  pool.ParallelFor(copy.num_tiles(), copy.nanos_per_tile(), [&](int64_t begin, int64_t end) {
    copy.CopyTiles(from.data() + from_layout.offset() * element_bytes,
                   to.mutable_data() + to_layout.offset() * element_bytes, begin, end);
  });
}

absl::StatusOr<Tensor> Extract(Context& context, const Tensor& input, const Layout& layout,
                               const Shape& shape) {
  const int64_t count = shape.num_elements();
  if (count <= 0) return context.Allocate(input.dtype(), shape);
  if (IsContiguous(layout)) {
    if (count == input.num_elements()) return input.Reshaped(shape);
    if (input.num_bytes() <= kSmallBufferBytes ||
        input.num_elements() <= count * kMaxViewOverhead) {
      return input.Reshaped({input.num_elements()})
          .Rows(layout.offset(), layout.offset() + count)
          .Reshaped(shape);
    }
  }
  ASSIGN_OR_RETURN(Tensor result, context.Allocate(input.dtype(), shape));
  CopyStrided(context.pool(), input, layout, result, Layout(layout.shape()));
  return result;
}

absl::StatusOr<Tensor> Extract(Context& context, const Tensor& input, const Layout& layout) {
  return Extract(context, input, layout, layout.shape());
}

absl::StatusOr<Tensor> Filled(Context& context, const Shape& shape, const Tensor& value) {
  ASSIGN_OR_RETURN(Tensor result, context.Allocate(value.dtype(), shape));
  CopyStrided(context.pool(), value, Layout(Shape()).Repeat(0, result.num_elements()), result,
              Layout({result.num_elements()}));
  return result;
}

}  // namespace tensord
