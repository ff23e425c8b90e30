// Row functions know only consecutive elements. So the result is made in blocks, and a stretched
// operand is spelled out for one block at a time, in a buffer that stays in the first-level cache.
// A scalar or a repeated row is spelled out only once.
#include "tensord/lib/kernels/math/broadcast.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/coded_types.h"
#include "tensord/lib/kernels/array/row_copier.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/row_caster.h"

namespace tensord {
namespace {

constexpr int64_t kBlockBytes = 4096;
constexpr int64_t kVectorBytes = 16;
constexpr double kNanosToStretch = 0.1;
constexpr double kNanosPerObject = 6;
constexpr double kNanosNotWorthSharing = 2000;

// A result has fewer than 2^63 elements, so no more axes longer than 1.
constexpr int kMaxAxes = 63;

// The result's axes, innermost first, with those of length 1 dropped and neighbours merged where
// every operand treats them alike. There are at least two.
struct Layout {
  Layout(absl::Span<const Tensor* const> operands, const Tensor& result);

  int rank = 0;
  std::array<int64_t, kMaxAxes> dims;
  std::array<std::array<int64_t, kMaxAxes>, kMaxOperands> strides;  // Zero where stretched.
};

Layout::Layout(absl::Span<const Tensor* const> operands, const Tensor& result) {
  std::array<int64_t, kMaxOperands> next_stride = {1, 1, 1};
  unsigned previous = ~0U;
  for (int back = 1; back <= result.rank(); ++back) {
    const int64_t dim = result.dim(result.rank() - back);
    if (dim == 1) continue;
    unsigned stretched = 0;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Tensor& operand = *operands[i];
      const bool is_stretched = operand.num_elements() != result.num_elements() &&
                                (back > operand.rank() || operand.dim(operand.rank() - back) == 1);
      strides[i][rank] = is_stretched ? 0 : next_stride[i];
      if (!is_stretched) next_stride[i] *= dim;
      stretched |= static_cast<unsigned>(is_stretched) << i;
    }
    if (stretched == previous) {
      dims[rank - 1] *= dim;
    } else {
      dims[rank++] = dim;
    }
    previous = stretched;
  }
  for (; rank < 2; ++rank) {
    dims[rank] = 1;
    for (auto& operand_strides : strides) operand_strides[rank] = 0;
  }
}

// May write up to kVectorBytes past the end.
template <typename Word>
void Repeat(const char* element, int64_t count, char* to) {
  Word word;
  std::memcpy(&word, element, sizeof word);
  std::array<Word, kVectorBytes / sizeof(Word)> pattern;
  for (Word& each : pattern) each = word;
  for (const char* const end = to + count * sizeof word; to < end; to += kVectorBytes) {
    std::memcpy(to, pattern.data(), kVectorBytes);
  }
}

// One operand as if it had the result's shape.
class Reader {
 public:
  void Open(const Layout& layout, size_t index, const Tensor& operand, bool is_stretched) {
    layout_ = &layout;
    strides_ = layout.strides[index].data();
    data_ = operand.data();
    element_size_ = DataTypeSize(operand.dtype());
    is_stretched_ = is_stretched;
    is_one_row_ = operand.num_elements() == (strides_[0] == 0 ? 1 : layout.dims[0]);
  }

  // `count` elements, at most a block, from the given place in a row of the innermost axis.
  const char* Read(int64_t row, int64_t column, int64_t count) {
    const int64_t row_length = layout_->dims[0];
    if (!is_stretched_) return data_ + (row * row_length + column) * element_size_;
    const char* const first = RowStart(row) + column * strides_[0] * element_size_;
    const bool stays_in_row = column + count <= row_length;
    if (count == 1 || (stays_in_row && strides_[0] != 0)) return first;
    // Then the first element decides all the others.
    const bool can_recur = is_one_row_ || stays_in_row;
    if (!can_recur || first != buffered_first_ || count > buffered_count_) {
      Fill(row, column, count);
      buffered_first_ = first;
      buffered_count_ = can_recur ? count : 0;
    }
    return buffer_;
  }

 private:
  const char* RowStart(int64_t row) const {
    int64_t offset = 0;
    for (int axis = 1; row > 0 && !is_one_row_; ++axis) {
      offset += row % layout_->dims[axis] * strides_[axis];
      row /= layout_->dims[axis];
    }
    return data_ + offset * element_size_;
  }

  void Fill(int64_t row, int64_t column, int64_t count) {
    switch (element_size_) {
      case 1:
        return FillWith<uint8_t>(row, column, count);
      case 2:
        return FillWith<uint16_t>(row, column, count);
      case 4:
        return FillWith<uint32_t>(row, column, count);
      case 8:
        return FillWith<uint64_t>(row, column, count);
      default:
        return FillWith<std::array<uint64_t, 2>>(row, column, count);
    }
  }

  template <typename Word>
  void FillWith(int64_t row, int64_t column, int64_t count) {
    const int64_t row_length = layout_->dims[0];
    const int64_t row_step = strides_[1] * sizeof(Word);
    const bool repeats = strides_[0] == 0;
    char* to = buffer_;
    while (count > 0) {
      // Until the second axis wraps around, rows are evenly spaced.
      const char* from = RowStart(row);
      const int64_t end_row = row + layout_->dims[1] - row % layout_->dims[1];
      for (; row < end_row && count > 0; ++row, from += row_step, column = 0) {
        const int64_t run = std::min(count, row_length - column);
        if (repeats) {
          Repeat<Word>(from, run, to);
        } else {
          CopyRun(from + column * sizeof(Word), to, run * sizeof(Word));
        }
        to += run * sizeof(Word);
        count -= run;
      }
    }
  }

  const Layout* layout_;
  const int64_t* strides_;
  const char* data_;
  int64_t element_size_;
  bool is_stretched_;
  bool is_one_row_;  // Whether all rows of the innermost axis read the same elements.
  const char* buffered_first_ = nullptr;
  int64_t buffered_count_ = 0;
  alignas(64) char buffer_[kBlockBytes + kVectorBytes];
};

void MapStretched(const Mapping& mapping, absl::FunctionRef<void(const Row&)> map_row,
                  absl::Span<const Tensor* const> operands, Tensor& result, ThreadPool& pool) {
  const Layout layout(operands, result);
  const auto is_stretched = [&](const Tensor* operand) {
    return operand->num_elements() != result.num_elements();
  };
  int64_t block = kBlockBytes;
  for (const Tensor* operand : operands) {
    if (!is_stretched(operand)) continue;
    // Objects cannot be copied as bytes, and a single element is read where it is.
    const DataType dtype = operand->dtype();
    block = std::min(block, IsPlain(dtype) ? kBlockBytes / DataTypeSize(dtype) : 1);
  }
  // A block is a piece of a long row, or as many short rows as fit.
  const int64_t row_length = layout.dims[0];
  const int64_t rows_length = std::max<int64_t>(1, block / row_length) * row_length;
  const int64_t result_size = DataTypeSize(result.dtype());

  const auto map_range = [&](int64_t begin, int64_t end) {
    std::array<Reader, kMaxOperands> readers;
    for (size_t i = 0; i < operands.size(); ++i) {
      readers[i].Open(layout, i, *operands[i], is_stretched(operands[i]));
    }
    while (begin < end) {
      const int64_t row = begin / row_length;
      const int64_t column = begin % row_length;
      const int64_t count = std::min({block, rows_length - column, end - begin});
      Row piece = {{}, result.mutable_data() + begin * result_size, count, mapping.parameter};
      for (size_t i = 0; i < operands.size(); ++i)
        piece.in[i] = readers[i].Read(row, column, count);
      map_row(piece);
      begin += count;
    }
  };
  pool.ParallelFor(result.num_elements(), mapping.nanos_per_element + kNanosToStretch, map_range);
}

// For strings against one string, as feature columns compare them with the empty one.
void MapOneByOne(const Mapping& mapping, const Tensor& x, const Tensor& y, Tensor& result,
                 ThreadPool& pool) {
  const int64_t x_step = x.num_elements() == 1 ? 0 : DataTypeSize(x.dtype());
  const int64_t y_step = y.num_elements() == 1 ? 0 : DataTypeSize(y.dtype());
  const int64_t result_step = DataTypeSize(result.dtype());
  pool.ParallelFor(result.num_elements(), kNanosPerObject, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      mapping.row({{x.data() + i * x_step, y.data() + i * y_step},
                   result.mutable_data() + i * result_step,
                   1});
    }
  });
}

// The parameter is the size of an element.
void CopyRow(const Row& row) {
  std::memcpy(row.out, row.in[0], row.size * static_cast<int64_t>(row.parameter));
}

// `map_row` stands in for the row function of `mapping`.
// Inlined, since for a small tensor one more call is a measurable part of the op.
template <typename MapRow>
[[gnu::always_inline]] inline void MapRows(const Mapping& mapping, const MapRow& map_row,
                                           absl::Span<const Tensor* const> operands, Tensor& result,
                                           ThreadPool& pool) {
  const int64_t size = result.num_elements();
  if (size == 0) return;
  Row whole = {{}, result.mutable_data(), size, mapping.parameter};
  for (size_t i = 0; i < operands.size(); ++i) {
    whole.in[i] = operands[i]->data();
    if (operands[i]->num_elements() == size) continue;
    if (operands.size() == 2 && operands[i]->num_elements() == 1 &&
        !IsPlain(operands[i]->dtype())) {
      return MapOneByOne(mapping, *operands[0], *operands[1], result, pool);
    }
    return MapStretched(mapping, map_row, operands, result, pool);
  }
  if (static_cast<double>(size) * mapping.nanos_per_element < kNanosNotWorthSharing) {
    return map_row(whole);
  }
  pool.ParallelFor(size, mapping.nanos_per_element, [&](int64_t begin, int64_t end) {
    Row part = {{},
                result.mutable_data() + begin * DataTypeSize(result.dtype()),
                end - begin,
                mapping.parameter};
    for (size_t i = 0; i < operands.size(); ++i) {
      part.in[i] = operands[i]->data() + begin * DataTypeSize(operands[i]->dtype());
    }
    map_row(part);
  });
}

}  // namespace

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  for (int back = 1; back <= shorter.rank(); ++back) {
    const int64_t other = shorter[shorter.rank() - back];
    int64_t& dim = result[result.rank() - back];
    if (dim == 1) {
      dim = other;
    } else if (other != dim && other != 1) {
      return InvalidArgument("Incompatible shapes: ", a, " vs. ", b);
    }
  }
  return result;
}

void MapElements(const Mapping& mapping, absl::Span<const Tensor* const> operands, Tensor& result,
                 ThreadPool& pool) {
  MapRows(mapping, [row = mapping.row](const Row& piece) { row(piece); }, operands, result, pool);
}

void MapWidened(const Mapping& mapping, absl::Span<const Tensor* const> operands, Tensor& result,
                ThreadPool& pool) {
  const DataType narrow = Unquantized(operands[0]->dtype());
  if (ComputeType(narrow) == narrow) return MapElements(mapping, operands, result, pool);
  const RowCaster widen(narrow, ComputeType(narrow));
  const RowCaster store(ComputeType(result.dtype()), result.dtype());
  const auto map_row = [&](const Row& row) {
    std::array<CastBuffer, kMaxOperands> in;
    CastBuffer out;
    for (int64_t first = 0; first < row.size; first += CastBuffer::kElements) {
      Row piece = {{}, out.bytes, std::min(CastBuffer::kElements, row.size - first), row.parameter};
      for (size_t i = 0; i < operands.size(); ++i) {
        const char* const from = static_cast<const char*>(row.in[i]) + first * DataTypeSize(narrow);
        piece.in[i] = widen.Read(from, piece.size, in[i]);
      }
      mapping.row(piece);
      store(out.bytes, piece.size,
            static_cast<char*>(row.out) + first * DataTypeSize(result.dtype()));
    }
  };
  MapRows(mapping, map_row, operands, result, pool);
}

absl::StatusOr<Tensor> BroadcastTensor(const Tensor& tensor, const Shape& shape, ThreadPool& pool) {
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(tensor.dtype(), shape));
  const auto element_size = static_cast<float>(DataTypeSize(tensor.dtype()));
  MapElements({CopyRow, nullptr, kNanosToStretch, element_size}, {&tensor}, result, pool);
  return result;
}

}  // namespace tensord
