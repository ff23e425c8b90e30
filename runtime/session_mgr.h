#ifndef TENSORD_RUNTIME_SESSION_MGR_H_
#define TENSORD_RUNTIME_SESSION_MGR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensord/runtime/abandoned_sessions.h"
#include "tensord/runtime/worker_session.h"

namespace tensord {

// A worker's sessions by handle. Thread-safe.
class SessionMgr {
 public:
  using NewSession = std::function<std::shared_ptr<WorkerSession>(WorkerSession::Options)>;

  // `workers` and `devices` are the task's under the name that it started with.
  SessionMgr(std::shared_ptr<WorkerCache> workers, std::vector<Device> devices,
             NewSession new_session, FaultOptions faults = {});

  // Also closes the sessions of the same master from before it restarted.
  absl::Status Create(const tensorflow::CreateWorkerSessionRequest& request,
                      const CallOptions& call = {});
  // Gives a session the request's cluster, in which this task must keep its name.
  absl::Status Update(const tensorflow::CreateWorkerSessionRequest& request);
  // An unknown handle is no error.
  void Delete(const std::string& handle);
  void CloseAll(const absl::Status& why);
  // Ends the steps of masters that have gone, and closes the oldest of their sessions.
  void CollectAbandoned(const OpenConnections& open);

  // A master that creates no session, or names none, gets the one permanent legacy session.
  absl::StatusOr<std::shared_ptr<WorkerSession>> Find(const std::string& handle,
                                                      bool create_worker_session_called,
                                                      const CallOptions* call = nullptr) const;

  // Visits each session but the legacy one, under a lock, with the name of its master's task.
  void ForEach(absl::FunctionRef<void(const WorkerSession&, const std::string&)> visit) const;

 private:
  struct Entry {
    std::shared_ptr<WorkerSession> session;
    std::string master_task;
    int64_t master_incarnation = 0;
    mutable SessionCallers callers;
  };

  absl::StatusOr<WorkerSession::Options> OptionsFor(
      const tensorflow::CreateWorkerSessionRequest& request) const;
  // Returns how many it closed.
  int CloseIf(absl::FunctionRef<bool(const Entry&)> matches, const absl::Status& why);

  const std::shared_ptr<WorkerCache> workers_;
  const std::vector<Device> devices_;
  const NewSession new_session_;
  const FaultOptions faults_;
  const std::shared_ptr<WorkerSession> legacy_;

  mutable Mutex mu_;
  absl::flat_hash_map<std::string, Entry> sessions_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_SESSION_MGR_H_
