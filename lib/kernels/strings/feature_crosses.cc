#include "tensord/lib/kernels/strings/feature_crosses.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <string>

#include "absl/strings/str_cat.h"
#include "tensord/lib/kernels/strings/string_tensors.h"
#include "tensord/platform/fingerprint.h"

namespace tensord {
namespace {

absl::StatusOr<Tensor> AsText(const Tensor& values) {
  if (values.dtype() == DataType::kString) return values;
  ASSIGN_OR_RETURN(Tensor text, Tensor::Allocate(DataType::kString, values.shape()));
  auto* digits = text.mutable_data<std::string>();
  for (const int64_t value : values.span<int64_t>()) *digits++ = absl::StrCat(value);
  return text;
}

}  // namespace

absl::StatusOr<FeatureCrosses> FeatureCrosses::Of(std::vector<FeatureColumn> columns) {
  FeatureCrosses crosses(std::move(columns));
  const size_t width = crosses.columns_.size();
  if (width == 0) return crosses;
  std::vector<size_t> next(width);  // The first run of each column that is still of use.
  // No more rows than the shortest column has. Growing the lists would cost more than filling them.
  size_t most = crosses.columns_[0].runs.size();
  for (const FeatureColumn& column : crosses.columns_) most = std::min(most, column.runs.size());
  crosses.rows_.reserve(most);
  crosses.factors_.resize((most + 1) * width);
  for (const RowRun& first : crosses.columns_[0].runs) {
    const absl::Span<RowRun> factors(&crosses.factors_[crosses.rows_.size() * width], width);
    size_t c = 0;
    for (; c < width; ++c) {
      const std::vector<RowRun>& runs = crosses.columns_[c].runs;
      while (next[c] < runs.size() && runs[next[c]].row < first.row) ++next[c];
      if (next[c] == runs.size() || runs[next[c]].row != first.row) break;
      factors[c] = runs[next[c]];
    }
    if (c < width) continue;
    constexpr int64_t kMax = int64_t{1} << 56;
    int64_t count = 1;
    for (const RowRun& factor : factors) {
      if (__builtin_mul_overflow(count, factor.count, &count) || count > kMax - crosses.size()) {
        return ResourceExhausted("OOM: the features make more than ", kMax, " crosses");
      }
    }
    crosses.rows_.push_back({first.row, crosses.size(), count});
  }
  crosses.factors_.resize(crosses.rows_.size() * width);
  return crosses;
}

absl::Span<const RowRun> FeatureCrosses::FactorsOf(int64_t index) const {
  return absl::MakeSpan(factors_).subspan(index * columns_.size(), columns_.size());
}

// Multiplies each row out in place, column by column, so that a common start is made only once.
// `extend(cross, column, element)` adds a feature to a cross, which starts as T().
template <typename T, typename Extend>
void FeatureCrosses::Expand(ThreadPool& pool, double nanos, T* crosses, Extend extend) const {
  if (rows_.empty()) return;
  const auto num_rows = static_cast<int64_t>(rows_.size());
  const auto work = static_cast<double>(size() + static_cast<int64_t>(factors_.size()));
  pool.ParallelFor(num_rows, nanos * work / static_cast<double>(num_rows),
                   [&](int64_t begin, int64_t end) {
                     for (int64_t index = begin; index < end; ++index) {
                       T* const row = crosses + rows_[index].begin;
                       row[0] = T();
                       int64_t made = 1;
                       size_t column = 0;
                       if (rows_[index].count == 1) {
                         for (const RowRun& factor : FactorsOf(index)) {
                           extend(*row, column++, factor.begin);
                         }
                         continue;
                       }
                       for (const RowRun& factor : FactorsOf(index)) {
                         for (int64_t i = made - 1; i >= 0; --i) {
                           T* const block = row + i * factor.count;
                           if (block != row + i) *block = std::move(row[i]);
                           for (int64_t j = factor.count - 1; j >= 0; --j) {
                             if (j > 0) block[j] = *block;
                             extend(block[j], column, factor.begin + j);
                           }
                         }
                         made *= factor.count;
                         ++column;
                       }
                     }
                   });
}

absl::StatusOr<Tensor> FeatureCrosses::Join(ThreadPool& pool, std::string_view separator) const {
  std::vector<Tensor> texts;
  for (const FeatureColumn& column : columns_) {
    ASSIGN_OR_RETURN(texts.emplace_back(), AsText(column.values));
  }
  double bytes = static_cast<double>(size()) * sizeof(std::string);
  for (size_t i = 0; i < factors_.size(); ++i) {
    const RowRun& factor = factors_[i];
    const int64_t uses = rows_[i / texts.size()].count / factor.count;
    for (const std::string& text :
         texts[i % texts.size()].span<std::string>().subspan(factor.begin, factor.count)) {
      bytes += static_cast<double>(uses) * static_cast<double>(text.size() + separator.size());
    }
  }
  RETURN_IF_ERROR(CheckTextFits(bytes));

  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(DataType::kString, {size()}));
  Expand(pool, 50, result.mutable_data<std::string>(),
         [&](std::string& cross, size_t column, int64_t element) {
           absl::StrAppend(&cross, column == 0 ? "" : separator,
                           texts[column].data<std::string>()[element]);
         });
  return result;
}

absl::StatusOr<Tensor> FeatureCrosses::Hash(ThreadPool& pool, absl::Span<const Tensor> hashes,
                                            std::optional<uint64_t> seed,
                                            uint64_t num_buckets) const {
  if (num_buckets == 0) num_buckets = std::numeric_limits<int64_t>::max();
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(DataType::kInt64, {size()}));
  Expand(pool, 8, result.mutable_data<uint64_t>(),
         [&](uint64_t& cross, size_t column, int64_t element) {
           const uint64_t hash = hashes[column].data<uint64_t>()[element];
           if (column > 0) {
             cross = FingerprintCat64(cross, hash);
           } else {
             cross = seed ? FingerprintCat64(*seed, hash) : hash;
           }
           if (column + 1 == hashes.size()) cross %= num_buckets;
         });
  return result;
}

}  // namespace tensord
