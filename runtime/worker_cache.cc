#include "tensord/runtime/worker_cache.h"

#include <utility>

namespace tensord {

WorkerCache::WorkerCache(TaskAddresses addresses, std::string local_task, WorkerInterface& local,
                         Dial dial)
    : addresses_(std::move(addresses)),
      local_task_(std::move(local_task)),
      local_(local),
      dial_(std::move(dial)) {}

absl::StatusOr<std::shared_ptr<WorkerCache>> WorkerCache::ForCluster(
    const tensorflow::ClusterDef& cluster, std::string local_task) const {
  absl::StatusOr<TaskAddresses> addresses = AddressesOf(cluster);
  RETURN_IF_ERROR(WithPrefix("Invalid cluster: ", addresses.status()));
  if (addresses->count(local_task) == 0) {
    return InvalidArgument("The cluster does not have the task ", local_task);
  }
  return std::make_shared<WorkerCache>(*std::move(addresses), std::move(local_task), local_, dial_);
}

absl::StatusOr<std::shared_ptr<WorkerInterface>> WorkerCache::Find(std::string_view task) {
  if (task == local_task_) {
    return std::shared_ptr<WorkerInterface>(std::shared_ptr<void>(), &local_);  // Owns nothing.
  }
  const auto known = addresses_.find(task);
  if (known == addresses_.end()) return NotFound("worker ", task, " is not in the cluster");
  MutexLock lock(mu_);
  std::shared_ptr<WorkerInterface>& worker = dialed_[known->first];
  if (!worker) worker = dial_(known->second);
  return worker;
}

}  // namespace tensord
