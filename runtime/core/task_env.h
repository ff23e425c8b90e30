#ifndef TENSORD_RUNTIME_CORE_TASK_ENV_H_
#define TENSORD_RUNTIME_CORE_TASK_ENV_H_

#include "tensord/lib/framework/op_registry.h"
#include "tensord/platform/thread_pool.h"
#include "tensord/platform/timer.h"

namespace tensord {

class Probation;
class Roster;
class StepTracker;

// What a task's master and worker share. It outlives both.
struct TaskEnv {
  const OpRegistry& ops;
  ThreadPool& pool;
  Timer& timer;
  // The steps that this task runs for its clients, be they a session's or function calls, and its
  // partitions of any task's steps. Null unless the task serves its status.
  StepTracker* master_steps = nullptr;
  StepTracker* worker_steps = nullptr;
  // How often a step that has failed, but still waits for some tasks, logs which.
  absl::Duration stuck_step_log_period = absl::Seconds(60);
  // Both are null unless the task leaves its state to a successor.
  Roster* roster = nullptr;
  Probation* probation = nullptr;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_TASK_ENV_H_
