#ifndef TENSORD_RUNTIME_WORKER_WORKER_SESSION_H_
#define TENSORD_RUNTIME_WORKER_WORKER_SESSION_H_

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "tensord/lib/framework/resource_handle.h"
#include "tensord/runtime/collective/session_collectives.h"
#include "tensord/runtime/core/task_env.h"
#include "tensord/runtime/rendezvous/remote_rendezvous.h"
#include "tensord/runtime/worker/graph_mgr.h"

namespace tensord {

// A task as one client's session sees it: its name, devices, peers and graphs. Thread-safe.
class WorkerSession {
 public:
  struct Options {
    std::string handle;  // Empty for the legacy session.
    std::shared_ptr<WorkerCache> workers;
    std::vector<Device> devices;
    std::vector<Device> remote_devices;
    bool is_isolated = false;  // Whether the devices' resources are this session's alone.
  };

  WorkerSession(const TaskEnv& env, RendezvousMgr& steps, RpcLog& log,
                std::shared_ptr<Mailboxes> mailboxes, Options options);

  const TaskEnv& task() const { return task_; }
  const std::string& handle() const { return handle_; }
  const std::vector<Device>& devices() const { return executor_env_->devices; }
  RemoteRendezvous::Network network() const;
  std::shared_ptr<const ExecutorEnv> executor_env() const;
  GraphMgr& graphs() { return graphs_; }
  SessionCollectives& collectives() { return *collectives_; }

  // As GraphMgr's, and they keep the task's roster.
  absl::StatusOr<std::string> RegisterGraph(tensorflow::RegisterGraphRequest request,
                                            std::string handle = "");
  absl::Status DeregisterGraph(const std::string& handle);
  // Whether a graph that it has registered makes data which would end with the session.
  bool owns_state() const { return owns_state_; }

  bool is_isolated() const { return is_isolated_; }

  // These two are for a session that comes from the task's predecessor, before it is used. The
  // handles own the private resources of its kernels.
  void Inherit(ResourceHandle owner) { inherited_.push_back(std::move(owner)); }
  void NoteWentBackToSnapshot() { went_back_ = true; }
  // After that, a step which misses what was made since gets ABORTED, from which clients recover.
  absl::Status Explain(absl::Status outcome) const;

  void AbortSteps(const absl::Status& why) { network_.steps.Abort(this, why); }

  // Steps that start from now on reach the other tasks so. The registered graphs stay, but
  // for the partitions of functions whose callers have left the cluster.
  void ChangeCluster(std::shared_ptr<WorkerCache> workers, std::vector<Device> remote_devices);

  // Ends its steps with `why`, and drops its graphs.
  void Close(const absl::Status& why);

 private:
  const TaskEnv task_;
  const std::string handle_;
  const bool is_isolated_;
  std::atomic<bool> owns_state_ = false;
  const RemoteRendezvous::Network network_;
  const std::shared_ptr<SessionCollectives> collectives_;
  const std::shared_ptr<const ExecutorEnv> executor_env_;
  GraphMgr graphs_;
  std::vector<ResourceHandle> inherited_;
  bool went_back_ = false;

  // What `network_` and `executor_env_` hold at first.
  mutable Mutex mu_;
  std::shared_ptr<WorkerCache> current_workers_ ABSL_GUARDED_BY(mu_) = network_.workers;
  std::shared_ptr<const ExecutorEnv> current_env_ ABSL_GUARDED_BY(mu_) = executor_env_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_WORKER_SESSION_H_
