#include "tensord/runtime/rpc/patient_worker.h"

#include <type_traits>
#include <vector>

#include "tensord/runtime/core/shutting_down.h"
#include "tensord/runtime/net/async_wait.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using Keeps = LinkedWorker::Keeps;
using Stage = Absence::Stage;

// A task that answers UNAVAILABLE this often is not merely coming back.
constexpr int kMaxRepeatsAfterFailures = 3;

template <typename Request>
bool MustGoAtOnce(const CallOptions& options, const Request& request, Keeps keeps) {
  if constexpr (std::is_same_v<Request, tf::GetStatusRequest>) {
    // A new session waits by itself, and a report or a question about sessions is not worth it.
    return options.wait_for_task || request.ByteSizeLong() > 0;
  }
  return keeps == Keeps::kUnknown;  // As a Reset, to which a task that is down is no error.
}

}  // namespace

struct PatientWorker::Call {
  void End(absl::Status outcome) {
    outcome.ErasePayload(kForSuccessor);
    std::exchange(done, nullptr)(std::move(outcome));
  }

  InFlight::Ticket ticket;
  CallKind kind;
  CallOptions options;
  Deadline deadline;
  Attempt attempt;
  Done done;
  bool is_repeat = false;
  int repeats_after_failures = 0;
};

PatientWorker::PatientWorker(std::shared_ptr<LinkedWorker> task, const Options& options)
    : task_(std::move(task)),
      presumes_state_(options.presumes_state),
      absence_(std::make_shared<Absence>(task_, options.restart_wait)) {}

std::shared_ptr<PatientWorker> PatientWorker::Create(std::shared_ptr<LinkedWorker> task,
                                                     const Options& options) {
  std::shared_ptr<PatientWorker> worker(new PatientWorker(std::move(task), options));
  worker->task_->channel().OnReferral([weak = std::weak_ptr(worker->absence_)] {
    if (const auto absence = weak.lock()) absence->Begin(Stage::kAway);
  });
  return worker;
}

bool PatientWorker::is_patient() const {
  const Keeps keeps = task_->keeps();
  return keeps == Keeps::kUnknown ? presumes_state_ : keeps != Keeps::kNothing;
}

PeerHealth PatientWorker::Health() const {
  PeerHealth health = task_->Health();
  health.awaited_for = absence_->length();
  // No step may be calling the task, and then nothing else would tell that it is back.
  if (health.state == PeerHealth::State::kUnreachable && !health.awaited_for) {
    CallOptions options;
    options.timeout = absl::Seconds(5);
    task_->channel().CallRaw("/tensorflow.WorkerService/GetStatus", options,
                             tensorflow::GetStatusRequest(), [](auto&& /*answer*/) {});
  }
  return health;
}

void PatientWorker::OnLinkLost(Incarnation device, const absl::Status& why,
                               absl::AnyInvocable<void(bool)> done) {
  if (IsLeftForSuccessor(why) || task_->keeps() == Keeps::kSnapshots) {
    absence_->Begin(Stage::kAway);
  } else {
    absence_->Cancel();
  }
  IsLeftForSuccessor(why) ? done(false) : task_->OnLinkLost(device, why, std::move(done));
}

void PatientWorker::Begin(CallKind kind, const CallOptions& options, Attempt attempt, Done done) {
  InFlight::Ticket ticket = task_->channel().calls().work.Enter();
  if (!ticket) return done(ShuttingDown());
  const auto call =
      std::make_shared<Call>(Call{std::move(ticket), kind, options, Deadline(options.timeout),
                                  std::move(attempt), std::move(done)});
  call->options.may_repeat = true;
  Continue(call);
}

void PatientWorker::Continue(const std::shared_ptr<Call>& call) {
  const GrpcChannel& channel = task_->channel();
  const Cancellation& cancellation = call->options.cancellation;
  if (cancellation.cancelled()) return call->End(cancellation.status());
  if (channel.calls().shutdown.cancelled()) return call->End(ShuttingDown());
  if (call->deadline.has_passed()) return call->End(DeadlineExceeded("Deadline Exceeded"));

  const Absence::State now = absence_->state();
  const bool waits_while_leaving = call->kind == CallKind::kStep || call->is_repeat;
  if (now.stage == Stage::kAway || (now.stage == Stage::kLeaving && waits_while_leaving)) {
    return WaitForAny(
        channel.dialer().network().timer(), {*now.end, cancellation, channel.calls().shutdown},
        call->deadline.left(), [self = shared_from_this(), call, end = *now.end] {
          absl::IsUnavailable(end.status()) ? call->End(end.status()) : self->Continue(call);
        });
  }
  CallOptions options = call->options;
  options.timeout = call->deadline.left();
  call->attempt(options, call->is_repeat,
                [self = shared_from_this(), call, changes = now.changes](absl::Status outcome) {
                  if (!self->ShouldRepeat(*call, changes, outcome)) {
                    return call->End(std::move(outcome));
                  }
                  call->is_repeat = true;
                  self->Continue(call);
                });
}

// `changes` are those of the absence when the attempt was made.
bool PatientWorker::ShouldRepeat(Call& call, uint64_t changes, const absl::Status& outcome) {
  if (outcome.ok()) absence_->NoteAnswer();
  if (!absl::IsUnavailable(outcome) || IsDerived(outcome)) return false;
  const Keeps keeps = task_->keeps();
  if (!IsLeftForSuccessor(outcome) &&
      (call.kind != CallKind::kRepeatable || keeps == Keeps::kState ||
       ++call.repeats_after_failures > kMaxRepeatsAfterFailures)) {
    return false;
  }
  // One that takes no snapshots has a successor only if it has said so.
  if (keeps != Keeps::kState && is_patient()) absence_->Suspect();
  const Absence::State now = absence_->state();
  return now.stage != Stage::kPresent || now.changes != changes;
}

template <typename Response, typename Send>
void PatientWorker::Make(CallKind kind, const CallOptions& options, Send send,
                         DoneWith<Response> done) {
  const auto result = std::make_shared<absl::StatusOr<Response>>();
  Begin(
      kind, options,
      [send = std::move(send), result](const CallOptions& each, bool /*is_repeat*/, Done ended) {
        send(each, [result, ended = std::move(ended)](absl::StatusOr<Response> answer) mutable {
          *result = std::move(answer);
          ended(result->status());
        });
      },
      [result, done = std::move(done)](const absl::Status& outcome) mutable {
        outcome.ok() ? done(std::move(*result)) : done(outcome);
      });
}

#define TENSORD_DEFINE(Name)                                                               \
  void PatientWorker::Name(const CallOptions& options, tf::Name##Request request,          \
                           DoneWith<tf::Name##Response> done) {                            \
    if (!is_patient() || MustGoAtOnce(options, request, task_->keeps())) {                 \
      return task_->Name(options, std::move(request), std::move(done));                    \
    }                                                                                      \
    const bool joins_a_collective = absl::StartsWith(#Name, "Complete");                   \
    Make<tf::Name##Response>(                                                              \
        joins_a_collective ? CallKind::kOnce : CallKind::kRepeatable, options,             \
        [task = task_, request = std::move(request)](const CallOptions& each,              \
                                                     DoneWith<tf::Name##Response> ended) { \
          task->Name(each, request, std::move(ended));                                     \
        },                                                                                 \
        std::move(done));                                                                  \
  }
TENSORD_PLAIN_WORKER_METHODS(TENSORD_DEFINE)
#undef TENSORD_DEFINE

void PatientWorker::RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                             RunGraphResponseWrapper& response, Done done) {
  if (!is_patient()) return task_->RunGraph(options, request, response, std::move(done));
  // A partial run that has begun holds the task until it ends.
  const CallKind kind = request.fields().is_partial() ? CallKind::kOnce : CallKind::kStep;
  auto attempt = [task = task_, &request, &response, began_in = Life(),
                  again = std::unique_ptr<RunGraphRequestWrapper>()](
                     const CallOptions& each, bool is_repeat, Done ended) mutable {
    if (!is_repeat) {
      began_in = task->life();
      return task->RunGraph(each, request, response, std::move(ended));
    }
    // It would begin anew, and wait for tensors that have been sent already.
    if (const Life now = task->life(); now.device == began_in.device && !(now == began_in)) {
      return ended(Unavailable("The task was killed during the step"));
    }
    // For the same reason, the successor asks for the tensors that it lacks.
    again = std::make_unique<RunGraphRequestWrapper>(request);
    again->mutable_fields().clear_tensord_offered_edges();
    task->RunGraph(each, *again, response, std::move(ended));
  };
  Begin(kind, options, std::move(attempt), std::move(done));
}

void PatientWorker::RecvTensor(const CallOptions& options, tf::RecvTensorRequest request,
                               DoneWith<ReceivedTensor> done) {
  if (!is_patient()) return task_->RecvTensor(options, std::move(request), std::move(done));
  Make<ReceivedTensor>(
      CallKind::kOnce, options,
      [task = task_, request = std::move(request)](const CallOptions& each,
                                                   DoneWith<ReceivedTensor> ended) {
        task->RecvTensor(each, request, std::move(ended));
      },
      std::move(done));
}

void PatientWorker::FetchHandles(const CallOptions& options, uint64_t context_id, Handles handles,
                                 DoneWith<std::vector<Tensor>> done) {
  if (!is_patient()) {
    return task_->FetchHandles(options, context_id, std::move(handles), std::move(done));
  }
  Make<std::vector<Tensor>>(
      CallKind::kRepeatable, options,
      [task = task_, context_id, handles = std::move(handles)](
          const CallOptions& each, DoneWith<std::vector<Tensor>> ended) {
        task->FetchHandles(each, context_id, handles, std::move(ended));
      },
      std::move(done));
}

// Only tensord keeps its state.
void PatientWorker::HasComponentFunctions(const CallOptions& options, DoneWith<bool> done) {
  if (task_->keeps() >= Keeps::kState) return done(true);
  task_->HasComponentFunctions(options, std::move(done));
}

void PatientWorker::PrepareLink(Incarnation device, Done done) {
  is_away() ? done(absl::OkStatus()) : task_->PrepareLink(device, std::move(done));
}

std::shared_ptr<TensorLink> PatientWorker::FindLink(Incarnation device) {
  return is_patient() && is_away() ? nullptr : task_->FindLink(device);
}

void PatientWorker::AwaitLink(Incarnation device, const Cancellation& cancellation, Done done) {
  auto attempt = [task = task_, device](const CallOptions& options, bool /*is_repeat*/,
                                        Done ended) {
    if (task->keeps() != Keeps::kUnknown) return task->PrepareLink(device, std::move(ended));
    task->GetStatus(options, {}, [task, device, ended = std::move(ended)](auto answer) mutable {
      answer.ok() ? task->PrepareLink(device, std::move(ended)) : ended(answer.status());
    });
  };
  Begin(CallKind::kRepeatable, CallOptions(cancellation), std::move(attempt), std::move(done));
}

std::optional<RestartingPeer::Life> PatientWorker::life() {
  const Keeps keeps = task_->keeps();
  if (keeps != Keeps::kSnapshots && keeps != Keeps::kState) return std::nullopt;
  const Life life = task_->life();
  if (keeps == Keeps::kState && life.kills == 0) return std::nullopt;
  return life;
}

void PatientWorker::CheckResumedSince(Life life, const Cancellation& cancellation,
                                      absl::AnyInvocable<void(bool)> done) {
  GetStatus(CallOptions(cancellation), {},
            [task = task_, life, done = std::move(done)](const auto& answer) mutable {
              const Life now = task->life();
              done(answer.ok() && now.device == life.device && now.kills > life.kills);
            });
}

}  // namespace tensord
