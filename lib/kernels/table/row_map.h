#ifndef TENSORD_LIB_KERNELS_TABLE_ROW_MAP_H_
#define TENSORD_LIB_KERNELS_TABLE_ROW_MAP_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/array/row_copier.h"
#include "tensord/lib/kernels/table/lookup_table.h"
#include "tensord/platform/status.h"

namespace tensord {

// A map from scalar keys to rows of values. The rows lie side by side in blocks that never move, so
// a row costs its own bytes and one slot of an index, and growing copies only the index. Arguments
// fit the spec. Const methods may run concurrently.
class RowMap {
 public:
  explicit RowMap(TableSpec spec);

  int64_t size() const { return static_cast<int64_t>(by_integer_.size() + by_text_.size()); }

  // Points to the row of each key from `first` on, or to null.
  void Locate(const Tensor& keys, int64_t first, absl::Span<const char*> values) const;

  absl::Status Assign(const Tensor& keys, const Tensor& values);
  // Like Assign, but a key that has another value already is FAILED_PRECONDITION.
  absl::Status AssignOnce(const Tensor& keys, const Tensor& values);
  void Erase(const Tensor& keys);

  // In the order of insertion, but for rows that have been reused.
  absl::StatusOr<TableEntries> Export() const;

 private:
  char* Address(int64_t row) const;
  // The row that a new key would get.
  absl::StatusOr<int64_t> ReserveRow();
  // Stores a value for each key. For a key that is there, `replace(i, row)` is called instead.
  template <typename Replace>
  absl::Status Store(const Tensor& keys, const Tensor& values, Replace replace);

  TableSpec spec_;
  RowCopier copy_;
  int block_shift_;  // A block has 2 to the power of this many rows.
  // Only one of the two is used. They lead to a row's number.
  absl::flat_hash_map<int64_t, int64_t> by_integer_;
  absl::flat_hash_map<std::string, int64_t> by_text_;
  std::vector<Tensor> blocks_;
  std::vector<char*> block_starts_;  // Denser in the cache than `blocks_`.
  std::vector<int64_t> free_rows_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_TABLE_ROW_MAP_H_
