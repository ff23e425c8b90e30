#ifndef TENSORD_LIB_EXECUTOR_TRACE_H_
#define TENSORD_LIB_EXECUTOR_TRACE_H_

#include <cstdint>
#include <vector>

#include "tensord/lib/executor/busy_node.h"

namespace tensord {

// What the steps of one task did during some seconds. Times are those of MonotonicNanos.
struct Trace {
  enum class Activity : uint8_t {
    kRun,             // Of a partition or of a function. The subject has only the latter's name.
    kCompute,         // A node, on `thread`.
    kBusy,            // A node that holds no thread meanwhile, or whose thread is not known.
    kAwaitThread,     // A node that is ready while the pool is not.
    kAwaitLock,       // A node whose variable or table is busy.
    kAwaitPartition,  // The master of a step. The subject has only the name of the task.
  };

  struct Span {
    Activity activity = Activity::kRun;
    int64_t step = 0;
    int64_t start_nanos = 0;
    int64_t end_nanos = 0;
    uint32_t thread = 0;
    int32_t subject = 0;  // Its place in `subjects`.
  };

  int64_t start_nanos = 0;
  int64_t end_nanos = 0;
  bool is_full = false;  // It ended early, for lack of room.
  std::vector<BusyNode> subjects;
  std::vector<Span> spans;  // Cut to the time of the trace, in no order.
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_TRACE_H_
