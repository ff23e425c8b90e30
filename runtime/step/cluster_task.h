#ifndef TENSORD_RUNTIME_STEP_CLUSTER_TASK_H_
#define TENSORD_RUNTIME_STEP_CLUSTER_TASK_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tensord/runtime/core/worker_interface.h"

namespace tensord {

// How long a call that only frees things is waited for.
inline constexpr absl::Duration kCleanupTimeout = absl::Seconds(10);

// A task on which steps run.
struct ClusterTask {
  // Says that the error came from this task.
  absl::Status Attribute(const absl::Status& status) const {
    if (status.ok()) return status;
    return WithPrefix(absl::StrCat("From ", name, ":\n"), annotate ? annotate(status) : status);
  }

  std::string name;
  std::shared_ptr<WorkerInterface> worker;
  bool is_tensord = false;
  std::vector<tensorflow::DeviceAttributes> devices;
  // If not null, it adds to each of the task's errors what the client needs in order to act on it.
  std::function<absl::Status(absl::Status)> annotate;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STEP_CLUSTER_TASK_H_
