#ifndef TENSORD_LIB_KERNELS_GROWING_ROW_UPDATE_H_
#define TENSORD_LIB_KERNELS_GROWING_ROW_UPDATE_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "tensord/lib/framework/row_offsets.h"
#include "tensord/lib/kernels/growing/key_bursts.h"
#include "tensord/lib/kernels/growing/table_mark.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// One step of the optimizer on one shard.
struct RowUpdate {
  // Counts the keys that wait, admits those whose time has come, and applies the gradients of all
  // that then have a row. Returns the number of new rows.
  int64_t Apply(const KeyBurst& burst) const;

  ThreadPool& pool;
  const TableMark& mark;
  const float* gradients;  // One for each of the call's keys.
  float learning_rate;
  int64_t step;          // As the worker has it.
  int64_t counted_step;  // As TableContents::CountUpdate has it.

 private:
  using Payloads = absl::InlinedVector<char*, KeyBurst::kMaxKeys>;
  using Offsets = absl::InlinedVector<RowOffsets, KeyBurst::kMaxKeys>;

  // To rows of floats, each followed by its state.
  void ApplyRule(float* origin, const Offsets& offsets) const;
  void ApplyToWidened(const Payloads& payloads, Offsets& offsets,
                      std::vector<float>& scratch) const;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_ROW_UPDATE_H_
