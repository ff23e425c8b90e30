#ifndef TENSORD_RUNTIME_RESTART_TASK_PARTS_H_
#define TENSORD_RUNTIME_RESTART_TASK_PARTS_H_

#include <string_view>

#include "tensord/runtime/core/task_env.h"
#include "tensord/runtime/eager/eager_service.h"
#include "tensord/runtime/worker.h"

namespace tensord {

// What holds a task's state. Its `env` has a roster and a probation.
struct TaskParts {
  TaskEnv env;
  Worker& worker;
  EagerService& eager;
};

// Variables have no codec, since all are captured at one moment. The values of the first kind are
// its type and its tensor, and the second has its declared shape between them.
inline constexpr std::string_view kVariableKind = "variable";
inline constexpr std::string_view kRefVariableKind = "ref variable";

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_TASK_PARTS_H_
