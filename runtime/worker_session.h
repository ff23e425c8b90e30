#ifndef TENSORD_RUNTIME_WORKER_SESSION_H_
#define TENSORD_RUNTIME_WORKER_SESSION_H_

#include <memory>
#include <string>
#include <vector>

#include "tensord/runtime/collective/session_collectives.h"
#include "tensord/runtime/graph_mgr.h"
#include "tensord/runtime/remote_rendezvous.h"
#include "tensord/runtime/task_env.h"

namespace tensord {

// A task as one client's session sees it: its name, devices, peers and graphs. Thread-safe.
class WorkerSession {
 public:
  struct Options {
    std::string handle;  // Empty for the legacy session.
    std::shared_ptr<WorkerCache> workers;
    std::vector<Device> devices;
    std::vector<Device> remote_devices;
  };

  WorkerSession(const TaskEnv& env, RendezvousMgr& steps, RpcLog& log,
                std::shared_ptr<Mailboxes> mailboxes, Options options);

  const std::string& handle() const { return handle_; }
  const std::vector<Device>& devices() const { return executor_env_->devices; }
  const RemoteRendezvous::Network& network() const { return network_; }
  GraphMgr& graphs() { return graphs_; }
  SessionCollectives& collectives() { return *collectives_; }

  void AbortSteps(const absl::Status& why) { network_.steps.Abort(this, why); }
  // Also drops its graphs.
  void Close(const absl::Status& why);

 private:
  const std::string handle_;
  const RemoteRendezvous::Network network_;
  const std::shared_ptr<SessionCollectives> collectives_;
  const std::shared_ptr<const ExecutorEnv> executor_env_;
  GraphMgr graphs_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_SESSION_H_
