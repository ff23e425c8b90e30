#ifndef TENSORD_RUNTIME_RESTART_IN_PARALLEL_H_
#define TENSORD_RUNTIME_RESTART_IN_PARALLEL_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "tensord/platform/status.h"

namespace tensord {

// Calls `work(thread, i)` for each i in [0, count), beginning them in order, on `num_threads`
// threads that may block. It stops at the first error.
absl::Status ForEachInParallel(size_t count, int num_threads,
                               absl::FunctionRef<absl::Status(int thread, size_t index)> work);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_IN_PARALLEL_H_
