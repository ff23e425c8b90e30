#ifndef TENSORD_RUNTIME_SESSION_MGR_H_
#define TENSORD_RUNTIME_SESSION_MGR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensord/runtime/core/abandoned_sessions.h"
#include "tensord/runtime/worker/worker_session.h"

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
  // Ends the steps of masters that have gone, and closes those of their sessions that are surplus.
  void CollectAbandoned();
  void RecordClientHasGone(const tensorflow::TensordAbandonedSession& session);

  // Closes one session whose master or client has gone, because of the limit `flag`: one without
  // state if there is any, and of those the one called longest ago. Returns false if there is none.
  bool EvictAbandoned(std::string_view flag);
  // `evicted` gets the handle of each such session. Set it before any other call.
  void OnEviction(std::function<void(const std::string&)> evicted) {
    on_eviction_ = std::move(evicted);
  }

  // A master that creates no session, or names none, gets the one permanent legacy session.
  absl::StatusOr<std::shared_ptr<WorkerSession>> Find(const std::string& handle,
                                                      bool create_worker_session_called,
                                                      const CallOptions* call = nullptr) const;

  // Whether any connection by which the session has been used is open.
  bool HasCaller(const std::string& handle) const;

  // Visits each session but the legacy one, under a lock, with the name of its master's task.
  void ForEach(absl::FunctionRef<void(const WorkerSession&, const std::string&)> visit) const;

 private:
  struct Entry {
    bool owns_state() const { return owns_state_elsewhere || session->owns_state(); }

    std::shared_ptr<WorkerSession> session;
    std::string master_task;
    int64_t master_incarnation = 0;
    mutable SessionCallers callers;
    bool owns_state_elsewhere = false;
  };

  absl::StatusOr<WorkerSession::Options> OptionsFor(
      const tensorflow::CreateWorkerSessionRequest& request) const;
  bool IsFullWithout(const std::string& handle) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void CloseIf(absl::FunctionRef<bool(const Entry&)> matches, const absl::Status& why);

  const std::shared_ptr<WorkerCache> workers_;
  const std::vector<Device> devices_;
  const NewSession new_session_;
  const FaultOptions faults_;
  const std::shared_ptr<WorkerSession> legacy_;
  std::function<void(const std::string&)> on_eviction_;

  mutable Mutex mu_;
  absl::flat_hash_map<std::string, Entry> sessions_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_SESSION_MGR_H_
