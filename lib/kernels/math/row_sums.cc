#include "tensord/lib/kernels/math/row_sums.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "tensord/lib/kernels/array/index_range.h"
#include "tensord/lib/kernels/math/row_terms.h"

namespace tensord {
namespace {

// Terms are listed so many at a time, so that the loops below need no templates.
constexpr int64_t kBlock = 512;
constexpr double kMinShardNanos = 100'000;

// Some consecutive elements of a tensor of integers, or of 0, 1, 2, ... if that is null.
class IndexBlock {
 public:
  IndexBlock(const Tensor* tensor, int64_t first, int64_t count) {
    if (tensor == nullptr) {
      std::iota(wide_.begin(), wide_.begin() + count, first);
    } else if (tensor->dtype() == DataType::kInt64) {
      values_ = tensor->data<int64_t>() + first;
    } else if (tensor->dtype() == DataType::kInt32) {
      const int32_t* const narrow = tensor->data<int32_t>() + first;
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) wide_[i] = narrow[i];
    } else {
      for (int64_t i = 0; i < count; ++i) wide_[i] = Integers(*tensor)[first + i];
    }
  }
  IndexBlock(const IndexBlock&) = delete;
  IndexBlock& operator=(const IndexBlock&) = delete;

  const int64_t* data() const { return values_; }

 private:
  std::array<int64_t, kBlock> wide_;
  const int64_t* values_ = wide_.data();
};

// A range of the sums, and one of the terms that holds all of theirs.
struct Share {
  int64_t first_sum;
  int64_t end_sum;
  int64_t first_term;
  int64_t end_term;
};

void SumScalars(FloatRows rows, const RowTerms& terms, Share share, float* sums) {
  std::fill(sums + share.first_sum, sums + share.end_sum, 0.0F);
  for (int64_t first = share.first_term; first < share.end_term; first += kBlock) {
    const int64_t count = std::min(kBlock, share.end_term - first);
    const IndexBlock target_block(&terms.targets, first, count);
    const IndexBlock pick_block(terms.picks, first, count);
    const int64_t* const targets = target_block.data();
    const int64_t* const picks = pick_block.data();
    const float* const factors = terms.factors;
    for (int64_t i = 0; i < count; ++i) {
      if (targets[i] < 0) continue;
      const float value = rows.first != nullptr ? rows.first[picks[i]] : *rows.addresses[picks[i]];
      sums[targets[i]] += factors != nullptr ? value * factors[first + i] : value;
    }
  }
}

// A sum's first term is stored and not added, which spares a pass that would clear them all.
void SumVectors(FloatRows rows, const RowTerms& terms, Share share, int64_t width, float* sums,
                bool* is_begun) {
  std::array<int32_t, kBlock> chosen;
  std::array<RowTerm, kBlock> listed;
  const float* const factors = terms.factors;
  for (int64_t first = share.first_term; first < share.end_term; first += kBlock) {
    const int64_t size = std::min(kBlock, share.end_term - first);
    const IndexBlock target_block(&terms.targets, first, size);
    const IndexBlock pick_block(terms.picks, first, size);
    const int64_t* const targets = target_block.data();
    const int64_t* const picks = pick_block.data();
    int64_t count = 0;
    for (int32_t i = 0; i < size; ++i) {  // Without a branch, which could not be predicted.
      chosen[count] = i;
      count += static_cast<int>(targets[i] >= share.first_sum) &
               static_cast<int>(targets[i] < share.end_sum);
    }
    for (int64_t j = 0; j < count; ++j) {
      const int32_t i = chosen[j];
      listed[j] = {rows.first != nullptr ? rows.first + picks[i] * width : rows.addresses[picks[i]],
                   sums + targets[i] * width, factors != nullptr ? factors[first + i] : 1,
                   is_begun[targets[i]] ? RowTerm::kAdds : RowTerm::kBegins};
      is_begun[targets[i]] = true;
    }
    AddRowTerms(listed.data(), count, width);
  }
  bool* const end = is_begun + share.end_sum;
  for (bool* gap = is_begun + share.first_sum; (gap = std::find(gap, end, false)) != end;) {
    bool* const next = std::find(gap, end, true);
    std::fill(sums + (gap - is_begun) * width, sums + (next - is_begun) * width, 0.0F);
    gap = next;
  }
}

}  // namespace

absl::Status SumRows(FloatRows rows, const RowTerms& terms, Tensor& sums, ThreadPool& pool) {
  if (sums.num_elements() == 0) return absl::OkStatus();
  const int64_t num_sums = sums.dim(0);
  const int64_t num_terms = terms.targets.num_elements();
  const int64_t width = sums.num_elements() / num_sums;
  auto* const out = sums.mutable_data<float>();
  Tensor is_begun;
  if (width > 1) {
    ASSIGN_OR_RETURN(is_begun, Tensor::Zeros(DataType::kBool, {num_sums}));
  }
  const auto sum = [&](Share share) {
    if (width == 1) return SumScalars(rows, terms, share, out);
    SumVectors(rows, terms, share, width, out, is_begun.mutable_data<bool>());
  };
  const double nanos = static_cast<double>(num_terms) * (2 + 0.25 * static_cast<double>(width)) +
                       0.1 * static_cast<double>(sums.num_elements());
  if (terms.is_sorted) {
    const Integers targets(terms.targets);
    pool.ParallelFor(num_sums, nanos / static_cast<double>(num_sums),
                     [&](int64_t begin, int64_t end) {
                       sum({begin, end, LowerBound(targets, begin), LowerBound(targets, end)});
                     });
    return absl::OkStatus();
  }
  // Each shard reads all the targets, which costs as much as to add some eight floats.
  const int64_t most = std::min<int64_t>(width / 16, pool.num_threads());
  const int shards =
      static_cast<int>(std::max(1.0, std::min(nanos / kMinShardNanos, static_cast<double>(most))));
  const int64_t each = (num_sums + shards - 1) / shards;
  pool.RunShards(shards, [&](int i) {
    sum({std::min(i * each, num_sums), std::min((i + 1) * each, num_sums), 0, num_terms});
  });
  return absl::OkStatus();
}

// The rows between two repeats move up as one block.
void SumRowsInPlace(absl::Span<const int32_t> targets, Tensor& rows) {
  const int64_t count = rows.dim(0);
  const int64_t width = rows.shape().Product(1, rows.rank());
  auto* const first = rows.mutable_data<float>();
  for (int64_t begin = 0, repeats = 0; begin < count; ++repeats) {
    int64_t end = begin;
    while (end < count && targets[end] == end - repeats) ++end;
    if (repeats > 0) {
      std::memmove(first + (begin - repeats) * width, first + begin * width,
                   (end - begin) * width * sizeof(float));
    }
    if (end == count) return;
    const RowTerm term = {first + end * width, first + targets[end] * width, 1, RowTerm::kAdds};
    AddRowTerms(&term, 1, width);
    begin = end + 1;
  }
}

}  // namespace tensord
