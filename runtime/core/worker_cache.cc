#include "tensord/runtime/core/worker_cache.h"

#include <utility>

namespace tensord {

WorkerCache::WorkerCache(TaskAddresses addresses, std::string local_task, WorkerInterface& local,
                         Dial dial, Options options)
    : addresses_(std::move(addresses)),
      local_task_(std::move(local_task)),
      local_(local),
      dial_(std::move(dial)),
      options_(std::move(options)) {
  if (!options_.admit) return;
  TaskAddresses all = addresses_;
  all.insert(optional_tasks().begin(), optional_tasks().end());
  admitted_ = options_.admit(all);
}

absl::StatusOr<std::shared_ptr<WorkerCache>> WorkerCache::ForCluster(
    const tensorflow::ClusterDef& cluster, std::string local_task) const {
  absl::StatusOr<TaskAddresses> addresses = AddressesOf(cluster);
  RETURN_IF_ERROR(WithPrefix("Invalid cluster: ", addresses.status()));
  if (addresses->count(local_task) == 0) {
    return InvalidArgument("The cluster does not have the task ", local_task);
  }
  return std::make_shared<WorkerCache>(*std::move(addresses), std::move(local_task), local_, dial_,
                                       Options{{}, options_.admit});
}

std::shared_ptr<WorkerCache> WorkerCache::With(const TaskAddresses& tasks) const {
  TaskAddresses addresses = addresses_;
  addresses.insert(tasks.begin(), tasks.end());
  return std::make_shared<WorkerCache>(std::move(addresses), local_task_, local_, dial_, options_);
}

absl::StatusOr<std::shared_ptr<WorkerInterface>> WorkerCache::Find(std::string_view task) {
  if (task == local_task_) {
    return std::shared_ptr<WorkerInterface>(std::shared_ptr<void>(), &local_);  // Owns nothing.
  }
  const TaskAddresses& tasks = optional_tasks().count(task) != 0 ? optional_tasks() : addresses_;
  const auto known = tasks.find(task);
  if (known == tasks.end()) return NotFound("worker ", task, " is not in the cluster");
  MutexLock lock(mu_);
  std::shared_ptr<WorkerInterface>& worker = dialed_[known->first];
  if (!worker) worker = dial_(known->second);
  return worker;
}

}  // namespace tensord
