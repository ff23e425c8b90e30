#ifndef TENSORD_RUNTIME_CORE_WORKER_CACHE_H_
#define TENSORD_RUNTIME_CORE_WORKER_CACHE_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "tensord/platform/mutex.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/core/worker_interface.h"

namespace tensord {

// The workers of one cluster by task name, as one of its tasks reaches them. Thread-safe.
class WorkerCache {
 public:
  // Gives the worker at an address, without waiting for it.
  using Dial = std::function<std::shared_ptr<WorkerInterface>(const std::string& address)>;

  struct Options {
    // Tasks that Find reaches, but that are not among `addresses`, so that nothing waits for them.
    TaskAddresses optional_tasks;
    // Lets the hosts of a cluster call this task until the result is dropped. May be null.
    std::function<std::shared_ptr<void>(const TaskAddresses&)> admit;
  };

  // `local` must outlive the cache and all that it hands out.
  WorkerCache(TaskAddresses addresses, std::string local_task, WorkerInterface& local, Dial dial,
              Options options = {});

  // The same task as a member of another cluster, in which it is called `local_task`.
  absl::StatusOr<std::shared_ptr<WorkerCache>> ForCluster(const tensorflow::ClusterDef& cluster,
                                                          std::string local_task) const;
  // The same, with `tasks` added to its addresses.
  std::shared_ptr<WorkerCache> With(const TaskAddresses& tasks) const;

  const std::string& local_task() const { return local_task_; }
  const TaskAddresses& addresses() const { return addresses_; }
  const TaskAddresses& optional_tasks() const { return options_.optional_tasks; }

  // NOT_FOUND for a task that is not in the cluster.
  absl::StatusOr<std::shared_ptr<WorkerInterface>> Find(std::string_view task);

 private:
  const TaskAddresses addresses_;
  const std::string local_task_;
  WorkerInterface& local_;
  const Dial dial_;
  const Options options_;
  std::shared_ptr<void> admitted_;

  Mutex mu_;
  std::map<std::string_view, std::shared_ptr<WorkerInterface>> dialed_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_WORKER_CACHE_H_
