#ifndef TENSORD_LIB_KERNELS_INPUT_FOR_EACH_RECORD_H_
#define TENSORD_LIB_KERNELS_INPUT_FOR_EACH_RECORD_H_

#include <cstdint>
#include <utility>

#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Calls `parse(i)`, which returns a Status, for each i in [0, count), in parallel if that pays.
// Returns the error of the first record that has one, however the work was divided.
template <typename Parse>
absl::Status ForEachRecord(ThreadPool& pool, int64_t count, double nanos_per_record, Parse parse) {
  Mutex mu;
  int64_t first_failed = count;
  absl::Status first_error;
  pool.ParallelFor(count, nanos_per_record, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      absl::Status status = parse(i);
      if (status.ok()) continue;
      const MutexLock lock(mu);
      if (i < first_failed) {
        first_failed = i;
        first_error = std::move(status);
      }
      return;
    }
  });
  return first_error;
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_FOR_EACH_RECORD_H_
