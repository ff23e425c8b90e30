#include "tensord/runtime/session_mgr.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/platform/task_limits.h"
#include "tensord/runtime/core/devices.h"
#include "tensord/runtime/core/roster.h"

namespace tensord {

SessionMgr::SessionMgr(std::shared_ptr<WorkerCache> workers, std::vector<Device> devices,
                       NewSession new_session, FaultOptions faults)
    : workers_(std::move(workers)),
      devices_(std::move(devices)),
      new_session_(std::move(new_session)),
      faults_(faults),
      legacy_(new_session_({"", workers_, devices_, {}})) {}

absl::Status SessionMgr::Create(const tensorflow::CreateWorkerSessionRequest& request,
                                const CallOptions& call) {
  if (request.session_handle().empty()) return InvalidArgument("Session must be non-empty.");
  ASSIGN_OR_RETURN(WorkerSession::Options options, OptionsFor(request));

  const auto is_from_earlier_life = [&](const Entry& entry) {
    const bool is_old = !entry.master_task.empty() && entry.master_task == request.master_task() &&
                        entry.master_incarnation != request.master_incarnation();
    LOG_IF(INFO, is_old) << "Closing the session " << absl::CEscape(entry.session->handle())
                         << ": its master " << absl::CEscape(request.master_task())
                         << " has restarted";
    return is_old;
  };
  CloseIf(is_from_earlier_life, Aborted("The session's master restarted"));

  bool is_full = false;
  {
    MutexLock lock(mu_);
    is_full = IsFullWithout(request.session_handle());
  }
  if (is_full) {
    CollectAbandoned();
    EvictAbandoned("--max_sessions");
  }

  Entry entry{new_session_(std::move(options)), request.master_task(), request.master_incarnation(),
              SessionCallers(call)};
  bool may_have_surplus = false;
  {
    MutexLock lock(mu_);
    if (IsFullWithout(request.session_handle())) {
      return ResourceExhausted("The task is in ", sessions_.size(),
                               " sessions, which is all that --max_sessions allows");
    }
    // gRPC may deliver a request twice, so a second one keeps the first one's session.
    const bool is_new = sessions_.try_emplace(request.session_handle(), std::move(entry)).second;
    if (Roster* const roster = legacy_->task().roster; is_new && roster != nullptr) {
      roster->Put({request.session_handle()}, request.SerializeAsString());
    }
    may_have_surplus = sessions_.size() > faults_.max_abandoned_sessions;
  }
  if (may_have_surplus) CollectAbandoned();
  return absl::OkStatus();
}

bool SessionMgr::IsFullWithout(const std::string& handle) const {
  return sessions_.size() >= task_limits.max_sessions && !sessions_.contains(handle);
}

absl::Status SessionMgr::Update(const tensorflow::CreateWorkerSessionRequest& request) {
  ASSIGN_OR_RETURN(const auto session,
                   Find(request.session_handle(), /*create_worker_session_called=*/true));
  ASSIGN_OR_RETURN(WorkerSession::Options options, OptionsFor(request));
  if (options.devices.front().name != session->devices().front().name) {
    return InvalidArgument("An update cannot rename ", session->devices().front().name, " to ",
                           options.devices.front().name);
  }
  session->ChangeCluster(std::move(options.workers), std::move(options.remote_devices));
  return absl::OkStatus();
}

absl::StatusOr<WorkerSession::Options> SessionMgr::OptionsFor(
    const tensorflow::CreateWorkerSessionRequest& request) const {
  WorkerSession::Options options{request.session_handle(), workers_, devices_, {}};
  options.is_isolated = request.isolate_session_state();
  const tensorflow::ServerDef& server = request.server_def();
  if (!server.cluster().job().empty()) {
    ASSIGN_OR_RETURN(
        options.workers,
        workers_->ForCluster(server.cluster(),
                             TaskName(server.job_name(), server.task_index(), server.replica())));
  }
  const std::string& task = options.workers->local_task();
  for (Device& device : options.devices) {
    device.name = RenamedDevice(device.name, task);
    if (options.is_isolated) device.resources = NewResources(task);
  }
  for (const tensorflow::DeviceAttributes& device : request.cluster_device_attributes()) {
    if (TaskOfDevice(device.name()) != task) options.remote_devices.push_back(DeviceFrom(device));
  }
  return options;
}

void SessionMgr::Delete(const std::string& handle) {
  std::shared_ptr<WorkerSession> session;
  {
    MutexLock lock(mu_);
    if (auto removed = sessions_.extract(handle)) session = std::move(removed.mapped().session);
  }
  if (session) session->Close(Aborted("The worker session ", handle, " was deleted"));
}

void SessionMgr::ForEach(
    absl::FunctionRef<void(const WorkerSession&, const std::string&)> visit) const {
  MutexLock lock(mu_);
  for (const auto& [handle, entry] : sessions_) visit(*entry.session, entry.master_task);
}

bool SessionMgr::HasCaller(const std::string& handle) const {
  MutexLock lock(mu_);
  const auto found = sessions_.find(handle);
  return found != sessions_.end() && found->second.callers.has_connection();
}

void SessionMgr::CloseAll(const absl::Status& why) {
  CloseIf([](const Entry& /*entry*/) { return true; }, why);
  legacy_->Close(why);
}

void SessionMgr::CollectAbandoned() {
  std::vector<std::shared_ptr<WorkerSession>> overdue;
  std::vector<std::shared_ptr<WorkerSession>> surplus;
  {
    MutexLock lock(mu_);
    AbandonedSessions abandoned(faults_);
    for (auto& [handle, entry] : sessions_) {
      if (abandoned.Consider(handle, entry.callers, entry.owns_state())) {
        overdue.push_back(entry.session);
      }
    }
    for (const std::string& handle : std::move(abandoned).Surplus()) {
      surplus.push_back(sessions_.extract(handle).mapped().session);
    }
  }
  const absl::Status why = Aborted("The session's master has no connection to this task");
  for (const auto& session : overdue) session->AbortSteps(why);
  for (const auto& session : surplus) session->Close(why);
}

void SessionMgr::RecordClientHasGone(const tensorflow::TensordAbandonedSession& session) {
  MutexLock lock(mu_);
  const auto found = sessions_.find(session.handle());
  if (found == sessions_.end()) return;
  found->second.callers.RecordClientHasGone();
  found->second.owns_state_elsewhere |= session.owns_state();
}

bool SessionMgr::EvictAbandoned(std::string_view flag) {
  decltype(sessions_)::node_type evicted;
  {
    MutexLock lock(mu_);
    const auto rank = [](const Entry& entry) {
      return std::pair(entry.owns_state(), entry.callers.last_call());
    };
    auto chosen = sessions_.end();
    for (auto each = sessions_.begin(); each != sessions_.end(); ++each) {
      const Entry& entry = each->second;
      if (!entry.callers.is_abandoned() && !entry.callers.has_client_gone()) continue;
      if (chosen == sessions_.end() || rank(entry) < rank(chosen->second)) chosen = each;
    }
    if (chosen == sessions_.end()) return false;
    evicted = sessions_.extract(chosen);
  }
  LOG(WARNING) << "Closing the session " << absl::CEscape(evicted.key())
               << (evicted.mapped().owns_state() ? " and dropping its state" : "")
               << ": it has no connection, and the task needs the room (" << flag << ")";
  evicted.mapped().session->Close(Aborted("The abandoned session was closed to make room"));
  if (on_eviction_) on_eviction_(evicted.key());
  return true;
}

void SessionMgr::CloseIf(absl::FunctionRef<bool(const Entry&)> matches, const absl::Status& why) {
  std::vector<std::shared_ptr<WorkerSession>> closing;
  {
    MutexLock lock(mu_);
    absl::erase_if(sessions_, [&](const auto& session) {
      if (!matches(session.second)) return false;
      closing.push_back(session.second.session);
      return true;
    });
  }
  for (const auto& session : closing) session->Close(why);
}

absl::StatusOr<std::shared_ptr<WorkerSession>> SessionMgr::Find(const std::string& handle,
                                                                bool create_worker_session_called,
                                                                const CallOptions* call) const {
  if (!create_worker_session_called || handle.empty()) return legacy_;
  MutexLock lock(mu_);
  const auto found = sessions_.find(handle);
  if (found != sessions_.end()) {
    if (call != nullptr) found->second.callers.RecordCall(*call);
    return found->second.session;
  }
  return AsPossiblyRestarted(Aborted("Session handle is not found: ", handle,
                                     ". Possibly this worker (\"", workers_->local_task(),
                                     "\") just restarted."));
}

}  // namespace tensord
