// How much a task takes on. An error that one of these causes names its flag, which is spelt as the
// field is.
#ifndef TENSORD_PLATFORM_TASK_LIMITS_H_
#define TENSORD_PLATFORM_TASK_LIMITS_H_

#include <cstdint>

namespace tensord {

struct TaskLimits {
  // In MiB. Zero leaves it to MemoryLimitBytes.
  int64_t max_memory_mb = 0;
  // For a session's graph, a partition or a function.
  int64_t max_graph_mb = 4096;
  int64_t max_graph_nodes = 5'000'000;
  // Of function calls, and of datasets.
  int64_t max_nesting_depth = 4096;
  // Those of any master that include this task.
  int64_t max_sessions = 16'384;
  // Tensors that other tasks have asked for and not yet been sent.
  int64_t max_pending_transfers = 2'000'000;
};

// Shared by every server in the process. Change them only while none runs.
inline TaskLimits task_limits;

}  // namespace tensord

#endif  // TENSORD_PLATFORM_TASK_LIMITS_H_
