#ifndef TENSORD_LIB_KERNELS_GROWING_TABLE_MARK_H_
#define TENSORD_LIB_KERNELS_GROWING_TABLE_MARK_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "tensord/lib/kernels/growing/row_layout.h"
#include "tensord/lib/kernels/growing/row_values.h"
#include "tensord/lib/kernels/state/update_rules.h"
#include "tensord/platform/status.h"

namespace tensord {

// A key belongs to one of these for good, and the parts are dealt out to a table's shards. A
// checkpoint has a tensor for each, which is what lets it be restored onto other shards.
inline constexpr int kNumTableParts = 120;

// Which keys have a row. Zero stands for none of a kind.
struct KeyPolicy {
  bool evicts() const { return evict_after > 0 || max_rows > 0; }

  int64_t admit_after = 1;     // So many updates with the key.
  int64_t evict_after = 0;     // So many steps without it.
  int64_t max_rows = 0;        // Of this shard, and also the most keys that wait.
  int64_t keep_evictions = 0;  // For so many steps, an evicted key can be reported.
};

// What the wheel says about a call, in its function's `api_implements`:
//
//   tensord.embedding:Update;table=items;version=1;dim=16;...
struct TableMark {
  // An error names the table, if the mark does.
  static absl::StatusOr<TableMark> Parse(std::string_view text);

  // Adds the table's name to an error.
  absl::Status Blame(const absl::Status& status) const;

  std::string table;
  RowLayout layout;
  RowInitializer initializer;
  Hyperparameters hyper;           // But for the learning rate, which comes with each update.
  double initial_accumulator = 0;  // Of the first slot. The second starts at zero.
  KeyPolicy policy;
  // For an export.
  int64_t shard = 0;
  int64_t num_shards = 1;
  bool only_values = false;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_TABLE_MARK_H_
