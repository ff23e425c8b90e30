// The crosses of a batch: in each row, every way to pick one feature from each column.
#ifndef TENSORD_LIB_KERNELS_STRINGS_FEATURE_CROSSES_H_
#define TENSORD_LIB_KERNELS_STRINGS_FEATURE_CROSSES_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// The elements of some tensor that belong to one row of the batch. There is at least one.
struct RowRun {
  int64_t row;
  int64_t begin;
  int64_t count;
};

struct FeatureColumn {
  Tensor values;             // Of int64 or strings.
  std::vector<RowRun> runs;  // In the order of their rows.
};

// The last column varies fastest. Rows without crosses cost nothing.
class FeatureCrosses {
 public:
  // RESOURCE_EXHAUSTED if they are too many for any tensor.
  static absl::StatusOr<FeatureCrosses> Of(std::vector<FeatureColumn> columns);

  absl::Span<const FeatureColumn> columns() const { return columns_; }
  int64_t size() const { return rows_.empty() ? 0 : rows_.back().begin + rows_.back().count; }
  // Where the crosses of each row are in the vectors below.
  absl::Span<const RowRun> rows() const { return rows_; }

  // Each cross as a string, with its integers in decimal.
  absl::StatusOr<Tensor> Join(ThreadPool& pool, std::string_view separator) const;

  // Each cross as an int64 bucket. `hashes` has 64 bits for each value of each column. They are
  // folded into the `seed`, if there is one. No buckets stand for as many as there can be.
  absl::StatusOr<Tensor> Hash(ThreadPool& pool, absl::Span<const Tensor> hashes,
                              std::optional<uint64_t> seed, uint64_t num_buckets) const;

 private:
  explicit FeatureCrosses(std::vector<FeatureColumn> columns) : columns_(std::move(columns)) {}

  // The run of each column that makes `rows_[index]`.
  absl::Span<const RowRun> FactorsOf(int64_t index) const;
  template <typename T, typename Extend>
  void Expand(ThreadPool& pool, double nanos, T* crosses, Extend extend) const;

  std::vector<FeatureColumn> columns_;
  std::vector<RowRun> rows_;
  std::vector<RowRun> factors_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_FEATURE_CROSSES_H_
