#include "tensord/runtime/worker.h"

#include <map>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/time/clock.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/io/failed_saves.h"
#include "tensord/runtime/core/devices.h"
#include "tensord/runtime/core/probation.h"
#include "tensord/runtime/core/restarting_peer.h"
#include "tensord/runtime/core/roster.h"
#include "tensord/runtime/core/shutting_down.h"
#include "tensord/runtime/core/step_tracker.h"
#include "tensord/runtime/worker/older_peers.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

DoneWith<Tensor> AsReceived(DoneWith<ReceivedTensor> done) {
  return [done = std::move(done)](absl::StatusOr<Tensor> value) mutable {
    if (!value.ok()) return done(value.status());
    done(ReceivedTensor{*std::move(value), absl::ToUnixMicros(absl::Now())});
  };
}

// Opens links to the tasks from which the graph receives, so that its first step has them.
void PrepareLinks(const Executor& executor, WorkerCache& workers, Done done) {
  std::map<std::string_view, Incarnation> senders;
  for (const Edge* edge : executor.receives()) {
    if (edge->send_task() == edge->recv_task()) continue;
    senders.emplace(TaskOfDevice(edge->send_device()), edge->send_incarnation());
  }
  auto next = senders.begin();
  ForEachAsync(
      senders.size(),
      [&](size_t /*index*/, Done prepared) {
        const auto [task, incarnation] = *next++;
        const auto worker = workers.Find(task);
        if (!worker.ok()) return prepared(absl::OkStatus());  // The step will report it.
        (*worker)->PrepareLink(incarnation, std::move(prepared));
      },
      std::move(done));
}

void CompileAndLink(const InFlight::Ticket& ticket, const std::shared_ptr<WorkerSession>& session,
                    const Cancellation& cancellation, tf::RegisterGraphRequest request,
                    DoneWith<tf::RegisterGraphResponse> done) {
  const absl::StatusOr<std::string> handle = session->RegisterGraph(std::move(request));
  if (!handle.ok()) return done(handle.status());
  const auto graph = session->graphs().Find(*handle);
  if (!graph.ok()) return done(graph.status());
  PrepareLinks(*(*graph)->executor, *session->network().workers,
               [ticket, session, cancellation, handle = *handle,
                done = std::move(done)](const absl::Status& /*always_ok*/) mutable {
                 if (cancellation.cancelled()) {  // No one would learn the handle.
                   session->DeregisterGraph(handle).IgnoreError();
                   return done(cancellation.status());
                 }
                 tf::RegisterGraphResponse response;
                 response.set_graph_handle(handle);
                 done(std::move(response));
               });
}

std::vector<Device> DevicesFor(const Worker::Options& options) {
  std::vector<Device> devices = NewCpuDevices(options.task, options.num_cpu_devices);
  for (size_t i = 0; i < options.incarnations.size() && i < devices.size(); ++i) {
    devices[i].incarnation = options.incarnations[i];
  }
  return devices;
}

}  // namespace

Worker::Worker(const TaskEnv& env, Options options)
    : env_(env),
      devices_(DevicesFor(options)),
      workers_(std::make_shared<WorkerCache>(std::move(options.cluster), options.task, *this,
                                             std::move(options.dial), std::move(options.workers))),
      restarts_(std::move(options.restarts)),
      sessions_(
          workers_, devices_,
          [this](WorkerSession::Options session) {
            return std::make_shared<WorkerSession>(env_, steps_, rpc_log_, mailboxes_,
                                                   std::move(session));
          },
          options.faults) {}

void Worker::Shutdown() {
  shutdown_.Cancel(ShuttingDown());
  steps_.Abort(nullptr, ShuttingDown());
  calls_.CloseAndWait();
  sessions_.CloseAll(ShuttingDown());
  // Iterators work in the background for as long as they exist.
  for (const Device& device : devices_) device.resources->ClearAll();
  steps_.Abort(nullptr, ShuttingDown());
}

template <typename Request>
absl::StatusOr<std::shared_ptr<WorkerSession>> Worker::SessionFor(const CallOptions& options,
                                                                  const Request& request) const {
  auto session =
      sessions_.Find(request.session_handle(), request.create_worker_session_called(), &options);
  RETURN_IF_ERROR(shutdown_.status());  // Afterwards, since that may be why there is none.
  return session;
}

// What this task's own master sends belongs to a step that it has let begin.
absl::Status Worker::CheckTakesNewWork(const CallOptions& options) const {
  if (options.caller == nullptr) return absl::OkStatus();
  if (draining_) return ShuttingDown();
  if (!leaving_) return absl::OkStatus();
  if (!options.link) return LeftForSuccessor();
  return options.link->follows_departures() ? absl::OkStatus() : ShuttingDown();
}

void Worker::NoteUseOf(const std::string& handle) const {
  if (env_.probation != nullptr) env_.probation->NoteUseOf(handle);
}

void Worker::GetStatus(const CallOptions& /*options*/, tf::GetStatusRequest request,
                       DoneWith<tf::GetStatusResponse> done) {
  for (const auto& session : request.tensord_abandoned_sessions()) {
    sessions_.RecordClientHasGone(session);
  }
  tf::GetStatusResponse response;
  for (const Device& device : devices_) *response.add_device_attributes() = AttributesOf(device);
  response.set_tensord_link_version(kLinkVersion);
  if (restarts_) *response.mutable_tensord_restarts() = *restarts_;
  if (has_client_ && !request.tensord_sessions_in_doubt().empty()) {
    response.set_tensord_has_client(
        absl::c_any_of(request.tensord_sessions_in_doubt(), has_client_));
  }
  done(std::move(response));
}

void Worker::CreateWorkerSession(const CallOptions& options, tf::CreateWorkerSessionRequest request,
                                 DoneWith<tf::CreateWorkerSessionResponse> done) {
  if (const absl::Status refusal = CheckTakesNewWork(options); !refusal.ok()) return done(refusal);
  InFlight::Ticket ticket = calls_.Enter();
  if (!ticket || shutdown_.cancelled()) return done(ShuttingDown());
  AnswerAfterWrite(env_.roster, done);
  AfterProbation(env_.probation, [this, ticket = std::move(ticket), options,
                                  request = std::move(request), done = std::move(done)]() mutable {
    const absl::Status status = sessions_.Create(request, options);
    if (!status.ok()) return done(status);
    done(tf::CreateWorkerSessionResponse());
  });
}

void Worker::DeleteWorkerSession(const CallOptions& /*options*/,
                                 tf::DeleteWorkerSessionRequest request,
                                 DoneWith<tf::DeleteWorkerSessionResponse> done) {
  sessions_.Delete(request.session_handle());
  AnswerAfterWrite(env_.roster, done);
  done(tf::DeleteWorkerSessionResponse());
}

void Worker::RegisterGraph(const CallOptions& options, tf::RegisterGraphRequest request,
                           DoneWith<tf::RegisterGraphResponse> done) {
  AnswerAfterWrite(env_.roster, done);
  NoteUseOf(request.session_handle());
  // A graph of the legacy session is all that some masters begin with.
  AfterProbation(request.create_worker_session_called() ? nullptr : env_.probation,
                 [this, options, request = std::move(request), done = std::move(done)]() mutable {
                   Register(options, std::move(request), std::move(done));
                 });
}

void Worker::Register(const CallOptions& options, tf::RegisterGraphRequest request,
                      DoneWith<tf::RegisterGraphResponse> done) {
  auto found = SessionFor(options, request);
  if (!found.ok()) return done(found.status());
  InFlight::Ticket ticket = calls_.Enter();
  if (!ticket) return done(ShuttingDown());
  if (request.has_config_proto()) {  // A remote function comes with none.
    (*found)->collectives().NameLeader(
        request.config_proto().experimental().collective_group_leader());
  }

  auto owned = std::make_unique<tf::RegisterGraphRequest>(std::move(request));
  tf::GraphDef& partition = *owned->mutable_graph_def();
  MarkTransfersWithOlderPeers(
      partition, *(*found)->network().workers, options.cancellation,
      [&pool = env_.pool, ticket = std::move(ticket), session = *found,
       cancellation = options.cancellation, request = std::move(owned),
       done = std::move(done)](const absl::Status& marked) mutable {
        if (!marked.ok()) return done(marked);
        pool.Schedule([ticket = std::move(ticket), session = std::move(session), cancellation,
                       request = std::move(request), done = std::move(done)]() mutable {
          CompileAndLink(ticket, session, cancellation, std::move(*request), std::move(done));
        });
      });
}

void Worker::DeregisterGraph(const CallOptions& options, tf::DeregisterGraphRequest request,
                             DoneWith<tf::DeregisterGraphResponse> done) {
  const auto found = SessionFor(options, request);
  const absl::Status status =
      found.ok() ? (*found)->DeregisterGraph(request.graph_handle()) : found.status();
  if (!status.ok()) return done(status);
  done(tf::DeregisterGraphResponse());
}

void Worker::RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                      RunGraphResponseWrapper& response, Done done) {
  Done respond = [&request, &response, done = std::move(done)](const absl::Status& status) mutable {
    done(IsLeftForSuccessor(status) ? status : RouteError(status, request, response));
  };
  const absl::Status refusal = StartRun(options, request, response, respond);
  if (!refusal.ok()) respond(refusal);
}

absl::Status Worker::StartRun(const CallOptions& options, const RunGraphRequestWrapper& request,
                              RunGraphResponseWrapper& response, Done& done) {
  const tf::RunGraphRequest& fields = request.fields();
  const StepId step = fields.step_id();
  InFlight::Ticket ticket = calls_.Enter();
  if (!ticket) return ShuttingDown();
  if (absl::Status refusal = CheckTakesNewWork(options);
      !refusal.ok() && !partial_runs_.Contains(step)) {
    return refusal;
  }
  NoteUseOf(fields.create_worker_session_called() ? fields.session_handle()
                                                  : fields.graph_handle());
  RETURN_IF_ERROR(recent_ids_.Track(fields.request_id(), "RunGraph"));
  ASSIGN_OR_RETURN(auto session, SessionFor(options, fields));
  ASSIGN_OR_RETURN(auto graph, session->graphs().Find(fields.graph_handle()));
  // Other masters may use an id again, as stock allows.
  if (fields.tensord_may_clean_up()) RETURN_IF_ERROR(steps_.CheckNotCleanedUp(step));
  if (env_.roster != nullptr) WatchRun(session, *graph, done);
  const auto create = [&] {
    const bool is_movable = options.caller != nullptr && !fields.is_partial() &&
                            !graph->id_sharing && !fields.has_tensord_attempt();
    auto run = std::make_shared<GraphRun>(std::move(ticket), std::move(session), std::move(graph),
                                          fields, options.link);
    if (env_.roster == nullptr) return run;
    if (options.caller != nullptr && !options.link) has_plain_callers_ = true;
    suspension_.Track(run, fields, is_movable);
    return run;
  };
  const auto serve = [&](const Cancellation& cancellation, auto& run) {
    // Shutdown may have swept the steps just before this one began.
    if (shutdown_.cancelled()) cancellation.Cancel(ShuttingDown());
    StepTracker::TrackPartition(env_.worker_steps, step, fields.session_handle(), done);
    run.Serve(options, request, response, std::move(done));
  };
  if (fields.is_partial()) {
    const PartialRunMgr::Joined joined = partial_runs_.Join(step, create);
    serve(joined.run->cancellation(), joined);
  } else {
    const std::shared_ptr<GraphRun> run = create();
    serve(run->cancellation(), *run);
  }
  return absl::OkStatus();
}

void Worker::WatchRun(std::shared_ptr<WorkerSession> session, const RegisteredGraph& graph,
                      Done& done) {
  if (graph.restores) AnswerAfterWrite(env_.roster, done);
  done = [session = std::move(session), restores = graph.restores,
          done = std::move(done)](absl::Status outcome) mutable {
    if (restores) session->task().roster->VoidSnapshots();
    done(std::exchange(session, nullptr)->Explain(std::move(outcome)));
  };
}

void Worker::CleanupGraph(const CallOptions& /*options*/, tf::CleanupGraphRequest request,
                          DoneWith<tf::CleanupGraphResponse> done) {
  // A stock master tells a task whose partition has ended of a failure in no other way.
  if (steps_.Cleanup(request.step_id())) DeletePartsOfFailedStep(request.step_id());
  done(tf::CleanupGraphResponse());
}

void Worker::CleanupAll(const CallOptions& /*options*/, tf::CleanupAllRequest request,
                        DoneWith<tf::CleanupAllResponse> done) {
  for (const Device& device : devices_) {
    ResourceMgr& resources = *device.resources;
    if (request.container().empty()) resources.Clear(resources.default_container());
    for (const std::string& container : request.container()) resources.Clear(container);
  }
  if (env_.roster != nullptr) env_.roster->VoidSnapshots();
  AnswerAfterWrite(env_.roster, done);
  done(tf::CleanupAllResponse());
}

void Worker::RecvTensor(const CallOptions& options, tf::RecvTensorRequest request,
                        DoneWith<ReceivedTensor> done) {
  if (const auto address = MailAddress::FromKey(request.rendezvous_key())) {
    return mailboxes_->Take(*address, options.cancellation, AsReceived(std::move(done)));
  }
  const absl::StatusOr<TensorKey> key = CheckRecv(request);
  if (!key.ok()) return done(key.status());
  const StepId step = request.step_id();
  const Cancellation cancellation = options.cancellation;
  // The subscription ends with the wait, and meanwhile its address tells this reader from others.
  auto on_cancel = std::make_shared<Cancellation::Subscription>();
  steps_.Recv(step, *key, on_cancel.get(),
              [on_cancel, done = AsReceived(std::move(done))](
                  absl::StatusOr<Tensor> value) mutable { done(std::move(value)); });
  *on_cancel = cancellation.OnCancel(
      [this, step, key = *key, weak = std::weak_ptr(on_cancel)](const absl::Status& /*why*/) {
        if (const auto reader = weak.lock()) steps_.Withdraw(step, reader.get(), key);
      });
}

absl::StatusOr<TensorKey> Worker::CheckRecv(const tf::RecvTensorRequest& request) {
  RETURN_IF_ERROR(shutdown_.status());
  RETURN_IF_ERROR(recent_ids_.Track(request.request_id(), "RecvTensor"));
  ASSIGN_OR_RETURN(const auto parsed, ParseRendezvousKey(request.rendezvous_key()));
  const Edge& edge = parsed.first;
  // A session may have renamed the task, so only the rest of the device's name counts.
  const std::string name = RenamedDevice(edge.send_device(), workers_->local_task());
  const auto device =
      absl::c_find_if(devices_, [&](const Device& own) { return own.name == name; });
  if (device == devices_.end()) return InvalidArgument(edge.send_device(), " unknown device.");
  if (device->incarnation != edge.send_incarnation()) {
    return AsPossiblyRestarted(Aborted(
        "RecvTensor expects a different device incarnation: ", edge.send_incarnation(), " vs. ",
        device->incarnation, ". The task ", workers_->local_task(), " has probably restarted."));
  }
  return TensorKey{edge.id(), parsed.second};
}

void Worker::Logging(const CallOptions& /*options*/, tf::LoggingRequest request,
                     DoneWith<tf::LoggingResponse> done) {
  done(rpc_log_.Serve(request));
}

void Worker::GetStepSequence(const CallOptions& /*options*/, tf::GetStepSequenceRequest request,
                             DoneWith<tf::GetStepSequenceResponse> done) {
  tf::GetStepSequenceResponse response;
  for (const int64_t key : request.graph_key()) {
    tf::StepSequence& sequence = *response.add_step_sequence();
    sequence.set_graph_key(key);
    sequence.set_next_step_id(step_sequences_.Peek(key));
  }
  done(std::move(response));
}

void Worker::CompleteGroup(const CallOptions& options, tf::CompleteGroupRequest request,
                           DoneWith<tf::CompleteGroupResponse> done) {
  group_leader_->CompleteGroup(options.cancellation, request, std::move(done));
}

void Worker::CompleteInstance(const CallOptions& options, tf::CompleteInstanceRequest request,
                              DoneWith<tf::CompleteInstanceResponse> done) {
  group_leader_->CompleteInstance(options.cancellation, std::move(request), std::move(done));
}

}  // namespace tensord
