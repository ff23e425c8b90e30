#include "tensord/runtime/master.h"

#include <chrono>
#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "tensord/platform/random.h"
#include "tensord/runtime/core/probation.h"
#include "tensord/runtime/core/shutting_down.h"
#include "tensord/runtime/core/snapshot.h"
#include "tensord/runtime/master/device_finder.h"
#include "tensord/runtime/master/optional_tasks.h"
#include "tensord/runtime/master_session.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using Clock = std::chrono::steady_clock;
using TasksOrError = absl::StatusOr<std::vector<ClusterTask>>;

absl::Status ClosedByClient() {
  return Cancelled("Step was cancelled by an explicit call to `Session::Close()`.");
}

// Which task of a propagated cluster the client has dialled.
absl::StatusOr<std::string> TaskAtTarget(const tf::ClusterDef& cluster, std::string_view target) {
  const std::string_view address = absl::StripPrefix(target, "grpc://");
  const absl::StatusOr<TaskAddresses> tasks = AddressesOf(cluster);
  RETURN_IF_ERROR(WithPrefix("Invalid cluster: ", tasks.status()));
  std::string found;
  for (const auto& [task, task_address] : *tasks) {
    if (task_address != address) continue;
    if (!found.empty()) {
      return InvalidArgument("Found multiple matching tasks for the master's address ", address,
                             ": ", found, " and ", task);
    }
    found = task;
  }
  if (!found.empty()) return found;
  return InvalidArgument(
      "The master (current machine) is not included in the provided cluster_def. No task has the "
      "address ",
      address);
}

absl::StatusOr<DeviceSearch> SearchFor(const tf::ConfigProto& config, std::string_view target,
                                       const std::shared_ptr<WorkerCache>& boot_cluster) {
  if (config.use_per_session_threads() || !config.session_inter_op_thread_pool().empty()) {
    return InvalidArgument("Distributed session does not support session thread pool options.");
  }
  DeviceSearch search;
  ASSIGN_OR_RETURN(search.filters, DeviceFilters::Parse(config.device_filters()));
  search.workers = boot_cluster;
  search.rename = !config.cluster_def().job().empty();
  if (search.rename) {
    ASSIGN_OR_RETURN(std::string task, TaskAtTarget(config.cluster_def(), target));
    ASSIGN_OR_RETURN(search.workers, boot_cluster->ForCluster(config.cluster_def(), task));
  }
  return search;
}

// A task that is down comes back with no state, so it does not fail a Reset.
absl::Status OutcomeOfClearing(const ClusterTask& task, const absl::Status& status) {
  if (!absl::IsUnavailable(status)) return task.Attribute(status);
  LOG(WARNING) << "Reset cannot reach " << task.name << ": " << absl::CEscape(status.message());
  return absl::OkStatus();
}

// Adapts a DoneWith of an empty response to a Done.
template <typename Response>
Done WithEmptyResponse(DoneWith<Response> done) {
  return [done = std::move(done)](const absl::Status& status) mutable {
    if (!status.ok()) return done(status);
    done(Response());
  };
}

}  // namespace

Master::Master(MasterEnv env, MasterOptions options)
    : env_(std::move(env)), options_(std::move(options)) {
  if (options_.session_gc <= absl::ZeroDuration()) return;
  collector_ =
      env_.task.timer.Every(IdleTime::PeriodFor(options_.session_gc), [this, work = work_] {
        if (const InFlight::Ticket alive = work->Enter()) {
          CollectSessions(options_.session_gc);
        }
      });
}

void Master::Shutdown() {
  shutdown_.Cancel(ShuttingDown());
  CloseAll(RemoveIf([](const Entry& /*entry*/) { return true; }), ShuttingDown());
  work_->CloseAndWait();
}

void Master::CreateSession(const CallOptions& options, tf::CreateSessionRequest request,
                           DoneWith<tf::CreateSessionResponse> done) {
  const auto call = ScopedCall::Begin(*work_, options.cancellation, shutdown_);
  if (!call || draining_) return done(ShuttingDown());
  auto core = std::make_shared<SessionCore>(env_.task, options_, env_.step_sequences);
  core->handle = absl::StrCat(absl::Hex(RandomId(), absl::kZeroPad16));
  core->master_shutdown = shutdown_;
  core->config = options_.default_config;
  core->config.MergeFrom(request.config());
  absl::StatusOr<DeviceSearch> search = SearchFor(core->config, request.target(), env_.workers);
  if (!search.ok()) return done(search.status());
  search->workers = WithNamedTasks(search->workers, core->config, request.graph_def());
  search->cancellation = call->cancellation;
  search->tracker = env_.task.master_steps;
  core->workers = search->workers;

  FindDevices(*search, env_.task.timer,
              [this, call, core, callers = SessionCallers(options),
               graph = std::move(*request.mutable_graph_def()),
               done = std::move(done)](TasksOrError tasks) mutable {
                if (!tasks.ok()) return done(tasks.status());
                core->tasks = *std::move(tasks);
                MasterSession::Open(
                    core, std::move(graph), call->cancellation,
                    [this, call, callers, done = std::move(done)](auto session) mutable {
                      if (!session.ok()) return done(session.status());
                      AddSession(*call, callers, *std::move(session), std::move(done));
                    });
              });
}

void Master::AddSession(const ScopedCall& call, SessionCallers callers,
                        std::shared_ptr<MasterSession> session,
                        DoneWith<tf::CreateSessionResponse> done) {
  tf::CreateSessionResponse response;
  response.set_session_handle(session->handle());
  callers.RecordCall({});  // The wait for the other tasks does not count as idleness.
  Entry entry{std::move(session), call.ticket, std::move(callers)};
  absl::Status status;
  bool is_check_due = false;
  {
    MutexLock lock(mu_);
    status = shutdown_.cancelled() ? ShuttingDown() : call.cancellation.status();
    if (status.ok()) sessions_.emplace(response.session_handle(), entry);
    // The client may have left one behind whose memory it is about to need.
    is_check_due = sessions_.size() > options_.faults.max_abandoned_sessions ||
                   absl::c_any_of(sessions_, [](const auto& other) {
                     return other.second.session->owns_state();
                   });
  }
  if (is_check_due) CollectAbandoned(Report::kNewlyAbandoned);
  if (status.ok()) return done(std::move(response));
  // No client will learn the handle.
  CloseAll({entry}, status,
           [status, done = std::move(done)](const absl::Status& /*ok*/) mutable { done(status); });
}

absl::StatusOr<std::shared_ptr<MasterSession>> Master::FindSession(const CallOptions& options,
                                                                   const std::string& handle,
                                                                   int64_t request_id,
                                                                   std::string_view method) {
  RETURN_IF_ERROR(recent_ids_.Track(request_id, method));
  // A session of the task's predecessor has ended with it, but its client goes on.
  if (env_.task.probation != nullptr) env_.task.probation->NoteUseOf(handle);
  MutexLock lock(mu_);
  const auto found = sessions_.find(handle);
  if (found == sessions_.end()) return UnknownSession(handle);
  found->second.callers.RecordCall(options);
  return found->second.session;
}

absl::Status Master::UnknownSession(const std::string& handle) const {
  RETURN_IF_ERROR(shutdown_.status());
  return Aborted("Session ", handle, " is not found. Possibly, this master has restarted.");
}

void Master::ExtendSession(const CallOptions& options, tf::ExtendSessionRequest request,
                           DoneWith<tf::ExtendSessionResponse> done) {
  const auto session = FindSession(options, request.session_handle());
  if (!session.ok()) return done(session.status());
  (*session)->Extend(std::move(request), std::move(done));
}

void Master::RunStep(const CallOptions& options, const RunStepRequestWrapper& request,
                     RunStepResponseWrapper& response, Done done) {
  const tf::RunStepRequest& fields = request.fields();
  if (draining_ && fields.partial_run_handle().empty()) {
    return done(RouteError(ShuttingDown(), request, response));
  }
  const auto session =
      FindSession(options, fields.session_handle(), fields.request_id(), "RunStep");
  if (!session.ok()) return done(RouteError(session.status(), request, response));
  (*session)->RunStep(
      options, request, response,
      [&request, &response, done = std::move(done)](const absl::Status& status) mutable {
        done(RouteError(status, request, response));
      });
}

void Master::PartialRunSetup(const CallOptions& options, tf::PartialRunSetupRequest request,
                             DoneWith<tf::PartialRunSetupResponse> done) {
  if (draining_) return done(ShuttingDown());
  const auto session =
      FindSession(options, request.session_handle(), request.request_id(), "PartialRunSetup");
  if (!session.ok()) return done(session.status());
  (*session)->PartialRunSetup(options, request, std::move(done));
}

void Master::MakeCallable(const CallOptions& options, tf::MakeCallableRequest request,
                          DoneWith<tf::MakeCallableResponse> done) {
  const auto session =
      FindSession(options, request.session_handle(), request.request_id(), "MakeCallable");
  if (!session.ok()) return done(session.status());
  (*session)->callables().Make(options, request.options(), std::move(done));
}

void Master::RunCallable(const CallOptions& options, const tf::RunCallableRequest& request,
                         std::vector<Tensor> feeds, DoneWith<StepOutputs> done) {
  if (draining_) return done(ShuttingDown());
  const auto session =
      FindSession(options, request.session_handle(), request.request_id(), "RunCallable");
  if (!session.ok()) return done(session.status());
  (*session)->callables().Run(options, request.handle(), std::move(feeds), std::move(done));
}

void Master::ReleaseCallable(const CallOptions& options, tf::ReleaseCallableRequest request,
                             DoneWith<tf::ReleaseCallableResponse> done) {
  const auto session = FindSession(options, request.session_handle());
  if (!session.ok()) return done(session.status());
  (*session)->callables().Release(request.handle());
  done(tf::ReleaseCallableResponse());
}

void Master::CloseSession(const CallOptions& /*options*/, tf::CloseSessionRequest request,
                          DoneWith<tf::CloseSessionResponse> done) {
  const std::vector<Entry> closing = Remove(request.session_handle());
  if (closing.empty()) return done(UnknownSession(request.session_handle()));
  CloseAll(closing, ClosedByClient(), WithEmptyResponse(std::move(done)));
}

void Master::ListDevices(const CallOptions& options, tf::ListDevicesRequest request,
                         DoneWith<tf::ListDevicesResponse> done) {
  if (!request.session_handle().empty()) {
    const auto session = FindSession(options, request.session_handle());
    if (absl::IsAborted(session.status())) return done(InvalidArgument(session.status().message()));
    if (!session.ok()) return done(session.status());
    return done((*session)->ListDevices());
  }
  const auto call = ScopedCall::Begin(*work_, options.cancellation, shutdown_);
  if (!call) return done(ShuttingDown());
  FindDevices({env_.workers, {}, false, call->cancellation}, env_.task.timer,
              [call, done = std::move(done)](const TasksOrError& tasks) mutable {
                if (!tasks.ok()) return done(tasks.status());
                tf::ListDevicesResponse response;
                for (const ClusterTask& task : *tasks) {
                  auto* list = &task == &tasks->front() ? response.mutable_local_device()
                                                        : response.mutable_remote_device();
                  list->Add(task.devices.begin(), task.devices.end());
                }
                done(std::move(response));
              });
}

void Master::Reset(const CallOptions& options, tf::ResetRequest request,
                   DoneWith<tf::ResetResponse> done) {
  const absl::StatusOr<DeviceFilters> filters = DeviceFilters::Parse(request.device_filters());
  if (!filters.ok()) return done(filters.status());
  const auto call = ScopedCall::Begin(*work_, options.cancellation, shutdown_);
  if (!call) return done(ShuttingDown());
  tf::CleanupAllRequest cleanup;
  *cleanup.mutable_container() = request.container();

  auto clear_containers =
      [workers = env_.workers, tasks = filters->TasksOf(*env_.workers), cleanup, call,
       done = WithEmptyResponse(std::move(done))](const absl::Status& /*closed*/) mutable {
        const auto clear = [&](size_t index, Done cleared) {
          const auto worker = workers->Find(tasks[index]);
          if (!worker.ok()) return cleared(worker.status());
          (*worker)->CleanupAll(CallOptions(call->cancellation), cleanup,
                                [call, task = ClusterTask{tasks[index]},
                                 cleared = std::move(cleared)](const auto& response) mutable {
                                  cleared(OutcomeOfClearing(task, response.status()));
                                });
        };
        ForEachAsync(tasks.size(), clear, std::move(done));
      };
  CloseAll(RemoveIf([](const Entry& /*entry*/) { return true; }), ClosedByClient(),
           std::move(clear_containers));
}

void Master::CollectSessions(absl::Duration idle) {
  const std::vector<Entry> unused = RemoveIf([&](Entry& entry) {
    return entry.callers.idle_time().Check(IdleTime::PeriodFor(idle)) > idle;
  });
  for (const Entry& entry : unused) {
    LOG(WARNING) << "Closing the session " << entry.session->handle()
                 << ", whose last call began more than " << idle << " ago (--session_gc_seconds)";
  }
  CloseAll(unused, Cancelled("Step was cancelled because the session was garbage collected due to "
                             "inactivity."));
}

void Master::CollectAbandoned(Report report) {
  std::vector<std::shared_ptr<MasterSession>> to_report;
  std::vector<Entry> overdue;
  std::vector<Entry> surplus;
  {
    MutexLock lock(mu_);
    AbandonedSessions abandoned(options_.faults);
    for (auto& [handle, entry] : sessions_) {
      const bool was_abandoned = entry.callers.is_abandoned();
      if (abandoned.Consider(handle, entry.callers, entry.session->owns_state())) {
        overdue.push_back(entry);
      }
      if (entry.callers.is_abandoned() && (report == Report::kAll || !was_abandoned)) {
        to_report.push_back(entry.session);
      }
    }
    for (const std::string& handle : std::move(abandoned).Surplus()) {
      surplus.push_back(std::move(sessions_.extract(handle).mapped()));
    }
  }
  // Any other step has ended with its call.
  for (const Entry& entry : overdue) entry.session->DropPartialRuns();
  CloseAll(surplus, Aborted("The session was closed because its client had no connection"));
  ReportAbandoned(to_report);
}

void Master::ReportAbandoned(const std::vector<std::shared_ptr<MasterSession>>& sessions) {
  std::map<std::shared_ptr<WorkerInterface>, tf::GetStatusRequest> requests;
  for (const std::shared_ptr<MasterSession>& session : sessions) {
    const bool owns_state = session->owns_state();
    for (const ClusterTask& task : session->tasks()) {
      // One without state is worth no traffic.
      if (!task.is_tensord || (!owns_state && &task != &session->tasks().front())) continue;
      tf::TensordAbandonedSession& each = *requests[task.worker].add_tensord_abandoned_sessions();
      each.set_handle(session->handle());
      each.set_owns_state(owns_state);
    }
  }
  const InFlight::Ticket ticket = work_->Enter();
  if (!ticket) return;
  CallOptions options(shutdown_);
  options.timeout = kAbandonedSessionPeriod;
  for (auto& [worker, request] : requests) {
    worker->GetStatus(options, std::move(request),
                      [ticket, kept = worker](const auto& /*response*/) {});
  }
}

void Master::CloseEvicted(const std::string& handle) {
  CloseAll(Remove(handle), Aborted("The abandoned session was closed to make room"));
}

std::vector<SessionSnapshot> Master::Sessions() {
  std::vector<SessionSnapshot> sessions;
  MutexLock lock(mu_);
  for (const auto& [handle, entry] : sessions_) {
    sessions.push_back({handle, env_.workers->local_task(), entry.session->steps_begun(),
                        absl::FromChrono(Clock::now() - entry.callers.last_call())});
  }
  return sessions;
}

bool Master::HasClient(const std::string& handle) {
  MutexLock lock(mu_);
  const auto found = sessions_.find(handle);
  return found != sessions_.end() && found->second.callers.has_connection();
}

std::vector<Master::Entry> Master::Remove(const std::string& handle) {
  std::vector<Entry> removed;
  MutexLock lock(mu_);
  if (auto entry = sessions_.extract(handle)) removed.push_back(std::move(entry.mapped()));
  return removed;
}

std::vector<Master::Entry> Master::RemoveIf(absl::FunctionRef<bool(Entry&)> matches) {
  std::vector<Entry> removed;
  MutexLock lock(mu_);
  absl::erase_if(sessions_, [&](auto& session) {
    if (!matches(session.second)) return false;
    removed.push_back(session.second);
    return true;
  });
  return removed;
}

void Master::CloseAll(const std::vector<Entry>& entries, const absl::Status& why, Done done) {
  const auto close = [&](size_t index, Done closed) {
    entries[index].session->Close(why, [ticket = entries[index].ticket, closed = std::move(closed)](
                                           const absl::Status& ok) mutable { closed(ok); });
  };
  ForEachAsync(entries.size(), close, std::move(done));
}

}  // namespace tensord
