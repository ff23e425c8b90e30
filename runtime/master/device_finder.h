// Asks the tasks of a cluster for their devices.
#ifndef TENSORD_RUNTIME_MASTER_DEVICE_FINDER_H_
#define TENSORD_RUNTIME_MASTER_DEVICE_FINDER_H_

#include <memory>
#include <string>
#include <vector>

#include "tensord/lib/graph/ir/device_name.h"
#include "tensord/platform/timer.h"
#include "tensord/runtime/core/worker_cache.h"
#include "tensord/runtime/step/cluster_task.h"

namespace tensord {

class StepTracker;

// Limits a session or a Reset to some devices. With no filter, all pass.
class DeviceFilters {
 public:
  DeviceFilters() = default;
  static absl::StatusOr<DeviceFilters> Parse(
      const google::protobuf::RepeatedPtrField<std::string>& filters);

  // `name` is that of a device or a task.
  bool Allow(const std::string& name) const;
  // The local task, which always passes, and then the others that do, by name.
  std::vector<std::string> TasksOf(const WorkerCache& workers) const;

 private:
  std::vector<DeviceName> filters_;
};

struct DeviceSearch {
  std::shared_ptr<WorkerCache> workers;
  DeviceFilters filters;
  // Tasks report the names that they started with, which a propagated cluster replaces.
  bool rename = false;
  Cancellation cancellation;
  StepTracker* tracker = nullptr;  // If not null, it lists the wait.
};

// Gives the tasks in the order of TasksOf. Waits for those that are not up yet, and logs why.
void FindDevices(const DeviceSearch& search, Timer& timer, DoneWith<std::vector<ClusterTask>> done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_DEVICE_FINDER_H_
