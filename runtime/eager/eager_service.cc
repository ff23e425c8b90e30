#include "tensord/runtime/eager/eager_service.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/runtime/core/coordination_service.h"
#include "tensord/runtime/core/devices.h"
#include "tensord/runtime/core/probation.h"
#include "tensord/runtime/core/restarting_peer.h"
#include "tensord/runtime/core/roster.h"
#include "tensord/runtime/core/shutting_down.h"

namespace tensord {
namespace {

namespace eager = tensorflow::eager;

// Stock's name for it, so that either kind of task can run graphs in the other's.
std::string SessionHandleOf(uint64_t context_id) { return absl::StrCat("eager_", context_id); }

template <typename Request>
tensorflow::CreateWorkerSessionRequest SessionFor(const Request& request) {
  tensorflow::CreateWorkerSessionRequest session;
  session.set_session_handle(SessionHandleOf(request.context_id()));
  *session.mutable_server_def() = request.server_def();
  *session.mutable_cluster_device_attributes() = request.cluster_device_attributes();
  session.set_isolate_session_state(
      request.server_def().default_session_config().isolate_session_state());
  return session;
}

template <typename Response>
Response WithDevicesOf(const WorkerSession& session) {
  Response response;
  for (const Device& device : session.devices()) {
    *response.add_device_attributes() = AttributesOf(device);
  }
  return response;
}

// The name of a task that has come back may still lead here to its old host. The coordinator would
// take a failure, right after it has seen the task return, for the loss of this one.
void ReachNewTasks(const WorkerSession& session, const ExecutorEnv& before, Done done) {
  const std::vector<Device> devices =
      DevicesOnlyIn(session.executor_env()->remote_devices, before.remote_devices);
  const std::shared_ptr<WorkerCache> workers = session.network().workers;
  ForEachAsync(
      devices.size(),
      [&](size_t i, Done reached) {
        const auto worker = workers->Find(TaskOfDevice(devices[i].name));
        if (!worker.ok()) return reached(absl::OkStatus());
        (*worker)->AwaitDevice(devices[i].incarnation, std::move(reached));
      },
      std::move(done));
}

}  // namespace

struct EagerService::ContextCall {
  ContextCall(InFlight::Ticket ticket, std::atomic<int>& num_calls)
      : ticket(std::move(ticket)), num_calls(num_calls) {
    ++num_calls;
  }
  ~ContextCall() { --num_calls; }

  InFlight::Ticket ticket;
  std::atomic<int>& num_calls;
  std::shared_ptr<EagerContext> context;
  Cancellation cancellation;
  Cancellation::Subscription by_caller;
  Cancellation::Subscription by_closing;
  Cancellation::Subscription by_leaving;
};

void EagerService::Shutdown() {
  {
    MutexLock lifecycle(lifecycle_mu_);
    {
      MutexLock lock(mu_);
      is_shut_down_ = true;
    }
    CloseIf([](uint64_t /*id*/, const Client& /*client*/) { return true; }, ShuttingDown());
  }
  calls_.CloseAndWait();
}

void EagerService::StartDraining() {
  MutexLock lifecycle(lifecycle_mu_);
  MutexLock lock(mu_);
  is_draining_ = true;
  for (const auto& [id, client] : clients_) client.context->StartDraining();
}

bool EagerService::idle() {
  MutexLock lock(mu_);
  return num_calls_ == 0 && absl::c_none_of(clients_, [](const auto& client) {
           return client.second.context->ExpectsACall();
         });
}

void EagerService::Freeze() {
  MutexLock lock(mu_);
  is_frozen_ = true;
}

std::map<uint64_t, std::shared_ptr<EagerContext>> EagerService::Contexts() {
  std::map<uint64_t, std::shared_ptr<EagerContext>> contexts;
  MutexLock lock(mu_);
  for (const auto& [id, client] : clients_) contexts[id] = client.context;
  return contexts;
}

bool EagerService::HasCaller(uint64_t id) {
  MutexLock lock(mu_);
  const auto found = clients_.find(id);
  return found != clients_.end() && found->second.callers &&
         found->second.callers->has_connection();
}

absl::StatusOr<std::shared_ptr<EagerContext>> EagerService::Resume(
    const eager::CreateContextRequest& request, const CallOptions& call) {
  RETURN_IF_ERROR(Create(request, call).status());
  MutexLock lock(mu_);
  ASSIGN_OR_RETURN(const Client* client, Find(request.context_id()));
  return client->context;
}

void EagerService::CloseAll(const absl::Status& why) {
  MutexLock lifecycle(lifecycle_mu_);
  CloseIf([](uint64_t /*id*/, const Client& /*client*/) { return true; }, why);
}

// Hold no lock: it may let new contexts in.
void EagerService::NoteUseOf(uint64_t id) const {
  if (env_.probation != nullptr) env_.probation->NoteUseOf(SessionHandleOf(id));
}

void EagerService::Enroll(const Client& client) const {
  env_.roster->Put({client.context->session().handle(), Roster::Kind::kContext},
                   client.request.SerializeAsString());
}

absl::StatusOr<EagerService::Client*> EagerService::Find(uint64_t id, const CallOptions& call) {
  if (is_shut_down_) return ShuttingDown();
  // A link only reads handles, and freezes by itself.
  if (is_frozen_ && !call.link) return LeftForSuccessor();
  const auto found = clients_.find(id);
  if (found == clients_.end()) {
    return Aborted("Unable to find a context_id matching the specified one (", id,
                   "). The task has restarted, or the context was closed or has expired.");
  }
  found->second.silence.Reset();
  if (found->second.callers && !call.link) found->second.callers->RecordCall(call);
  return &found->second;
}

absl::StatusOr<std::unique_ptr<EagerService::ContextCall>> EagerService::Enter(
    uint64_t id, const CallOptions& options) {
  auto call = std::make_unique<ContextCall>(calls_.Enter(), num_calls_);
  call->by_caller = options.cancellation.Propagate(call->cancellation);
  if (env_.roster != nullptr) call->by_leaving = calls_cut_short_.Propagate(call->cancellation);
  NoteUseOf(id);
  MutexLock lock(mu_);
  ASSIGN_OR_RETURN(const Client* client, Find(id, options));
  call->context = client->context;
  call->by_closing = client->closed.Propagate(call->cancellation);
  return call;
}

// NOLINTBEGIN(performance-unnecessary-value-param): all methods have one form of signature.
void EagerService::CreateContext(const CallOptions& options, eager::CreateContextRequest request,
                                 DoneWith<eager::CreateContextResponse> done) {
  if (is_leaving_) return done(LeftForSuccessor());
  AnswerAfterWrite(env_.roster, done);
  NoteUseOf(request.context_id());
  AfterProbation(env_.probation,
                 [this, options, request = std::move(request), done = std::move(done)]() mutable {
                   done(Create(request, options));
                 });
}

absl::StatusOr<eager::CreateContextResponse> EagerService::Create(
    const eager::CreateContextRequest& request, const CallOptions& call) {
  RETURN_IF_ERROR(RefuseCoordinationService(request.server_def()));
  const uint64_t id = request.context_id();
  MutexLock lifecycle(lifecycle_mu_);
  {
    MutexLock lock(mu_);
    if (is_shut_down_ || is_draining_) return ShuttingDown();
    const auto known = clients_.find(id);
    if (known != clients_.end() && request.context_view_id() < known->second.view_id) {
      return InvalidArgument("The context ", id, " already exists, at the later view #",
                             known->second.view_id);
    }
  }
  // A task that missed a view gets its context anew.
  CloseIf(
      [&](uint64_t other, const Client& /*client*/) {
        return other == id || request.clear_existing_contexts();
      },
      Aborted("The context was replaced by a new one"));

  RETURN_IF_ERROR(sessions_.Create(SessionFor(request)));
  ASSIGN_OR_RETURN(const std::shared_ptr<WorkerSession> session,
                   sessions_.Find(SessionHandleOf(id), /*create_worker_session_called=*/true));
  if (request.clear_existing_contexts()) {
    for (const Device& device : session->devices()) device.resources->ClearAll();
  }
  Client client{std::make_shared<EagerContext>(id, session), {}, request.context_view_id(), {}, {}};
  if (request.keep_alive_secs() > 0) {
    client.expiry = ExpireAfter(absl::Seconds(request.keep_alive_secs()), id);
  }
  if (env_.roster != nullptr) {
    if (request.clear_existing_contexts()) env_.roster->VoidSnapshots();
    client.callers.emplace(call);
    client.request = request;
    client.request.clear_clear_existing_contexts();
    Enroll(client);
  }
  MutexLock lock(mu_);
  clients_.emplace(id, std::move(client));
  return WithDevicesOf<eager::CreateContextResponse>(*session);
}

Timer::Alarm EagerService::ExpireAfter(absl::Duration silence, uint64_t id) {
  const absl::Duration period = IdleTime::PeriodFor(silence);
  return env_.timer.Every(period, [this, silence, period, id] {
    InFlight::Ticket ticket = calls_.Enter();
    if (!ticket) return;
    {
      MutexLock lock(mu_);
      const auto client = clients_.find(id);
      if (client == clients_.end() || client->second.silence.Check(period) <= silence) return;
    }
    env_.pool.Schedule([this, ticket = std::move(ticket), id, silence] { Expire(id, silence); });
  });
}

// Unless the client has called since the check.
void EagerService::Expire(uint64_t id, absl::Duration silence) {
  MutexLock lifecycle(lifecycle_mu_);
  CloseIf(
      [&](uint64_t other, const Client& client) {
        const bool has_expired = other == id && client.silence.counted() > silence;
        LOG_IF(WARNING, has_expired)
            << "Dropping the context " << id
            << " with its tensors and variables: its client has been silent for " << silence;
        return has_expired;
      },
      Aborted("The context expired after ", absl::FormatDuration(silence), " of silence"));
}

void EagerService::UpdateContext(const CallOptions& /*options*/,
                                 eager::UpdateContextRequest request,
                                 DoneWith<eager::UpdateContextResponse> done) {
  if (is_leaving_) return done(LeftForSuccessor());
  AnswerAfterWrite(env_.roster, done);
  const absl::StatusOr<std::unique_ptr<ContextCall>> call = Enter(request.context_id(), {});
  if (!call.ok()) return done(call.status());
  const WorkerSession& session = (*call)->context->session();
  const std::shared_ptr<const ExecutorEnv> before = session.executor_env();
  if (const absl::Status updated = Update(request); !updated.ok()) return done(updated);
  ReachNewTasks(
      session, *before,
      [response = WithDevicesOf<eager::UpdateContextResponse>(session), done = std::move(done)](
          const absl::Status& /*always_ok*/) mutable { done(std::move(response)); });
}

absl::Status EagerService::Update(const eager::UpdateContextRequest& request) {
  MutexLock lifecycle(lifecycle_mu_);
  std::shared_ptr<EagerContext> context;
  {
    MutexLock lock(mu_);
    if (is_draining_) return ShuttingDown();
    ASSIGN_OR_RETURN(const Client* client, Find(request.context_id()));
    if (request.context_view_id() != client->view_id + 1) {
      return InvalidArgument("The context ", request.context_id(), " is at view #", client->view_id,
                             ", so it cannot be updated to view #", request.context_view_id(),
                             ". View id should only be continuously incremented.");
    }
    context = client->context;
  }
  if (!request.cluster_device_attributes().empty()) {
    RETURN_IF_ERROR(sessions_.Update(SessionFor(request)));
    context->ForgetOtherTasks();
  }
  MutexLock lock(mu_);
  Client& client = clients_[request.context_id()];
  client.view_id = request.context_view_id();
  if (env_.roster == nullptr) return absl::OkStatus();
  client.request.set_context_view_id(client.view_id);
  if (!request.cluster_device_attributes().empty()) {
    *client.request.mutable_cluster_device_attributes() = request.cluster_device_attributes();
    *client.request.mutable_server_def()->mutable_cluster() = request.server_def().cluster();
  }
  Enroll(client);
  return absl::OkStatus();
}

void EagerService::Enqueue(const CallOptions& options, eager::EnqueueRequest request,
                           DoneWith<eager::EnqueueResponse> done) {
  EnqueueOn(/*stream=*/nullptr, options, std::move(request), std::move(done));
}

void EagerService::EnqueueOn(EagerStream* stream, const CallOptions& options,
                             eager::EnqueueRequest request, DoneWith<eager::EnqueueResponse> done) {
  // Before any item has run, or the request could not be made again.
  const auto is_new_work = [](const eager::QueueItem& item) {
    return item.has_operation() && !HandsOutATensor(item.operation());
  };
  if (is_leaving_ && absl::c_any_of(request.queue(), is_new_work)) return done(LeftForSuccessor());
  absl::StatusOr<std::unique_ptr<ContextCall>> entered = Enter(request.context_id(), options);
  if (!entered.ok()) return done(entered.status());
  const ContextCall& call = **entered;
  RunQueue(call.context, std::move(request), stream, call.cancellation,
           [kept = *std::move(entered), done = std::move(done)](auto response) mutable {
             done(std::move(response));
           });
}

void EagerService::FetchHandles(const CallOptions& options, uint64_t context_id, Handles handles,
                                DoneWith<std::vector<Tensor>> done) {
  const auto call = Enter(context_id, options);
  done(call.ok() ? (*call)->context->FindHandles(handles) : call.status());
}

void EagerService::RunComponentFunction(const CallOptions& options,
                                        eager::RunComponentFunctionRequest request,
                                        DoneWith<eager::RunComponentFunctionResponse> done) {
  if (is_leaving_) return done(LeftForSuccessor());
  absl::StatusOr<std::unique_ptr<ContextCall>> entered = Enter(request.context_id(), options);
  if (!entered.ok()) return done(entered.status());
  if (!request.operation().is_function() || !request.operation().is_component_function()) {
    return done(Internal("RunComponentFunction runs only component functions, and ",
                         request.operation().name(), " is not marked as one"));
  }
  const ContextCall& call = **entered;
  std::unique_ptr<eager::Operation> owned(request.release_operation());
  eager::Operation& operation = *owned;
  call.context->RunOperation(
      operation, {request.output_num().begin(), request.output_num().end()}, call.cancellation,
      [kept = *std::move(entered), owned = std::move(owned),
       done = std::move(done)](absl::StatusOr<eager::QueueResponse> outputs) mutable {
        if (!outputs.ok()) return done(outputs.status());
        eager::RunComponentFunctionResponse response;
        response.mutable_shape()->Swap(outputs->mutable_shape());
        response.mutable_tensor()->Swap(outputs->mutable_tensor());
        done(std::move(response));
      });
}

// No item is acknowledged before it has ended, so there is nothing to wait for.
void EagerService::WaitQueueDone(const CallOptions& options, eager::WaitQueueDoneRequest request,
                                 DoneWith<eager::WaitQueueDoneResponse> done) {
  if (const auto call = Enter(request.context_id(), options); !call.ok()) {
    return done(call.status());
  }
  if (!request.op_id().empty()) {
    return done(Unimplemented("WaitQueueDone cannot wait for particular operations"));
  }
  done(eager::WaitQueueDoneResponse());
}

void EagerService::KeepAlive(const CallOptions& options, eager::KeepAliveRequest request,
                             DoneWith<eager::KeepAliveResponse> done) {
  NoteUseOf(request.context_id());
  const auto answer = [&]() -> absl::StatusOr<eager::KeepAliveResponse> {
    MutexLock lock(mu_);
    ASSIGN_OR_RETURN(const Client* client, Find(request.context_id(), options));
    eager::KeepAliveResponse response;
    response.set_context_view_id(client->view_id);
    return response;
  };
  done(answer());
}

// An unknown context is no error. Nor is an old view, whose context has been made anew since.
void EagerService::CloseContext(const CallOptions& /*options*/, eager::CloseContextRequest request,
                                DoneWith<eager::CloseContextResponse> done) {
  {
    MutexLock lifecycle(lifecycle_mu_);
    CloseIf(
        [&](uint64_t id, const Client& client) {
          return id == request.context_id() && request.context_view_id() >= client.view_id;
        },
        Cancelled("The client closed its context"));
  }
  AnswerAfterWrite(env_.roster, done);
  done(eager::CloseContextResponse());
}
// NOLINTEND(performance-unnecessary-value-param)

void EagerService::CloseIf(absl::FunctionRef<bool(uint64_t id, const Client&)> matches,
                           const absl::Status& why) {
  std::vector<std::pair<uint64_t, Client>> closing;
  {
    MutexLock lock(mu_);
    for (auto next = clients_.begin(); next != clients_.end();) {
      const auto client = next++;
      if (!matches(client->first, client->second)) continue;
      closing.emplace_back(client->first, std::move(client->second));
      clients_.erase(client);
    }
  }
  for (const auto& [id, client] : closing) {
    client.closed.Cancel(why);
    sessions_.Delete(SessionHandleOf(id));
    // Fails whoever comes later for a tensor that the client was copying.
    client.context->session().network().steps.Cleanup(static_cast<StepId>(id));
  }
}

}  // namespace tensord
