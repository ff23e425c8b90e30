#ifndef TENSORD_RUNTIME_CORE_TASK_ENV_H_
#define TENSORD_RUNTIME_CORE_TASK_ENV_H_

#include "tensord/lib/framework/op_registry.h"
#include "tensord/platform/thread_pool.h"
#include "tensord/platform/timer.h"

namespace tensord {

// What a task's master and worker share. It outlives both.
struct TaskEnv {
  const OpRegistry& ops;
  ThreadPool& pool;
  Timer& timer;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_TASK_ENV_H_
