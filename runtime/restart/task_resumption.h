#ifndef TENSORD_RUNTIME_RESTART_TASK_RESUMPTION_H_
#define TENSORD_RUNTIME_RESTART_TASK_RESUMPTION_H_

#include <cstddef>

#include "tensord/runtime/restart/left_state.h"
#include "tensord/runtime/restart/task_parts.h"

namespace tensord {

// Puts a state into a task that has yet to serve, and takes its blobs. `callers` stands in for the
// masters and clients of its sessions. It logs each resource or tensor that is lost, and gives
// their number. After a failure the task must be made anew. Blocks.
//
// A session that has lost a resource is not resumed, so its client gets ABORTED and makes it again.
absl::StatusOr<size_t> ResumeTask(const TaskParts& task, LeftState& left,
                                  const CallOptions& callers);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_TASK_RESUMPTION_H_
