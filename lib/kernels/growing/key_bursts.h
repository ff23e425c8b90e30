#ifndef TENSORD_LIB_KERNELS_GROWING_KEY_BURSTS_H_
#define TENSORD_LIB_KERNELS_GROWING_KEY_BURSTS_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/kernels/growing/table_contents.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Some of a call's keys, all of one part, which is locked. Their rows are on the way to the cache.
struct KeyBurst {
  static constexpr int64_t kMaxKeys = 128;

  const TableContents::Access& part;
  absl::Span<const int64_t> keys;
  const int64_t* positions;      // Among the call's keys.
  const RecordMap::Slot* slots;  // Of their rows, as they were before the burst.
  std::vector<float>& scratch;   // Kept from burst to burst.
};

// The keys of one call, sorted by part so that each lock is taken once for many.
class KeyBursts {
 public:
  // `rows`, unless null, has `dim` floats for each key, which are fetched along with its record.
  KeyBursts(absl::Span<const int64_t> keys, const float* rows, int64_t dim);

  int64_t size() const { return keys_.size(); }

  // Calls `visit` from several threads if that pays. It will touch `payload_bytes` of each row.
  void ForEach(ThreadPool& pool, TableContents& contents, int64_t payload_bytes,
               absl::FunctionRef<void(const KeyBurst&)> visit) const;

 private:
  const float* const rows_;
  const int64_t dim_;
  std::array<int64_t, kNumTableParts + 1> starts_ = {};
  std::vector<int64_t> keys_;
  std::vector<int64_t> positions_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_KEY_BURSTS_H_
