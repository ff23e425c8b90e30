#include "tensord/runtime/rpc/transport/grpc_channel.h"

#include <algorithm>
#include <optional>

#include "absl/time/clock.h"
#include "tensord/runtime/core/peer_errors.h"
#include "tensord/runtime/core/restarting_peer.h"
#include "tensord/runtime/net/async_wait.h"

namespace tensord {
namespace {

// How often a call connects or is refused unread, before it fails or pauses.
constexpr int kMaxTries = 6;
// A task that starts late or restarts is noticed within a second.
constexpr absl::Duration kFirstPause = absl::Milliseconds(20);
constexpr absl::Duration kLongestPause = absl::Seconds(1);

}  // namespace

struct GrpcChannel::State {
  State(std::shared_ptr<Dialer> dialer, std::shared_ptr<OutgoingCalls> calls)
      : dialer(std::move(dialer)), calls(std::move(calls)) {}

  std::shared_ptr<Subchannel> Current() {
    std::shared_ptr<Subchannel> dropped;  // Freed after the lock is released.
    MutexLock lock(mu);
    if (subchannel && subchannel->dropped().cancelled()) {
      Record(subchannel->dropped().status());
      dropped.swap(subchannel);
    }
    if (!subchannel) subchannel = std::make_shared<Subchannel>(dialer, calls, on_referral);
    return subchannel;
  }

  // Learns from an attempt to reach the task.
  void Record(const absl::Status& outcome) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu) {
    if (outcome.ok()) last_answer = absl::Now();
    if (!IsPeerStillRunning(outcome)) problem = outcome;
  }

  const std::shared_ptr<Dialer> dialer;
  const std::shared_ptr<OutgoingCalls> calls;
  Examiner examiner;
  std::function<void()> on_referral;
  Mutex mu;
  std::shared_ptr<Subchannel> subchannel ABSL_GUARDED_BY(mu);
  absl::Status problem ABSL_GUARDED_BY(mu);
  absl::Time last_answer ABSL_GUARDED_BY(mu) = absl::InfinitePast();
};

// One call, through all its attempts.
class GrpcChannel::UnaryCall : public std::enable_shared_from_this<UnaryCall> {
 public:
  // Takes `request`.
  UnaryCall(InFlight::Ticket ticket, std::shared_ptr<State> state, std::string method,
            const CallOptions& options, grpc::ByteBuffer& request, RawDone done)
      : ticket_(std::move(ticket)),
        state_(std::move(state)),
        method_(std::move(method)),
        cancellation_(options.cancellation),
        deadline_(options.timeout),
        waits_for_task_(options.wait_for_task),
        may_repeat_(options.may_repeat),
        done_(std::move(done)) {
    request_.Swap(&request);
  }

  void Start() {
    for (const Cancellation* reason : {&cancellation_, &std::as_const(state_->calls->shutdown)}) {
      if (reason->cancelled()) return End(reason->status());
    }
    if (deadline_.has_passed()) return End(DeadlineExceeded("Deadline Exceeded"));
    const std::shared_ptr<Subchannel> subchannel = subchannel_ = state_->Current();
    const std::shared_ptr<Http2Client> client = subchannel->client();
    if (client) {
      CallOptions options(cancellation_);
      options.timeout = deadline_.left();
      RawDone end = [self = shared_from_this()](absl::StatusOr<grpc::ByteBuffer>&& response) {
        if (IsRefusedStream(response.status())) return self->Retry(response.status());
        self->may_have_begun_ = true;
        self->OnAnswer(std::move(response));
      };
      if (client->Call(method_, options, request_, end)) return;
    }
    if (!patience_) patience_.emplace(network().peer_timeout());
    const Cancellation attempt = subchannel->Connect(client.get());
    WaitForAny(network().timer(), {attempt, cancellation_, subchannel->dropped()}, deadline_.left(),
               [self = shared_from_this(), attempt] { self->OnAttempt(attempt.status()); });
  }

 private:
  Network& network() const { return state_->dialer->network(); }

  // `outcome` is as Subchannel::Connect gives it, or OK if the wait ended first.
  void OnAttempt(absl::Status outcome) {
    if (subchannel_->dropped().cancelled()) outcome = subchannel_->dropped().status();
    if (outcome.ok() || cancellation_.cancelled() || state_->calls->shutdown.cancelled())
      return Start();
    if (absl::IsDeadlineExceeded(outcome)) {
      if (!patience_->has_passed()) return Start();
      outcome = NotAnswering(state_->dialer->address(), network().peer_timeout());
    }
    const bool is_connected = absl::IsCancelled(outcome);
    {
      MutexLock lock(state_->mu);
      state_->Record(is_connected ? absl::OkStatus() : outcome);
    }
    if (is_connected) return Retry(Unavailable("The server takes no calls"));
    if (IsPeerStillRunning(outcome)) return Retry(outcome);
    waits_for_task_ ? Pause() : OnAnswer(outcome);
  }

  void Retry(const absl::Status& otherwise) {
    if (++num_tries_ <= kMaxTries) return Start();
    waits_for_task_ ? Pause() : OnAnswer(otherwise);
  }

  void Pause() {
    num_tries_ = 0;
    const absl::Duration pause = std::exchange(pause_, std::min(1.5 * pause_, kLongestPause));
    WaitForAny(network().timer(), {cancellation_, state_->calls->shutdown},
               std::min(pause, deadline_.left()), [self = shared_from_this()] { self->Start(); });
  }

  void OnAnswer(absl::StatusOr<grpc::ByteBuffer>&& response) {
    if (response.ok()) return End(std::move(response));
    const absl::Status& error = response.status();
    for (const Cancellation* reason : {&cancellation_, &subchannel_->dropped()}) {
      if (reason->cancelled() && (absl::IsCancelled(error) || error == reason->status())) {
        return End(reason->status());
      }
    }
    if (!state_->examiner || std::exchange(was_examined_, true)) return End(Explained(error));
    state_->examiner(method_, cancellation_, Explained(error),
                     [self = shared_from_this()](const absl::Status& verdict) {
                       verdict.ok() ? self->Start() : self->End(verdict);
                     });
  }

  absl::Status Explained(const absl::Status& error) const {
    return ExplainCallError(error, state_->dialer->address(), deadline_.has_passed());
  }

  void End(absl::StatusOr<grpc::ByteBuffer>&& outcome) {
    request_.Clear();
    if (may_repeat_ && !may_have_begun_ && absl::IsUnavailable(outcome.status())) {
      outcome = AsLeftForSuccessor(outcome.status());
    }
    std::exchange(done_, nullptr)(std::move(outcome));
  }

  const InFlight::Ticket ticket_;
  const std::shared_ptr<State> state_;
  const std::string method_;
  const Cancellation cancellation_;
  const Deadline deadline_;
  const bool waits_for_task_;
  const bool may_repeat_;
  grpc::ByteBuffer request_;
  RawDone done_;
  std::shared_ptr<Subchannel> subchannel_;  // Of the latest attempt.
  std::optional<Deadline> patience_;        // With an address at which nothing answers.
  absl::Duration pause_ = kFirstPause;
  int num_tries_ = 0;
  bool was_examined_ = false;
  bool may_have_begun_ = false;
};

GrpcChannel::GrpcChannel(std::shared_ptr<Dialer> dialer, std::shared_ptr<OutgoingCalls> calls)
    : state_(std::make_shared<State>(std::move(dialer), std::move(calls))) {}

GrpcChannel GrpcChannel::Sibling() const { return {state_->dialer, state_->calls}; }

void GrpcChannel::ExamineErrorsWith(Examiner examiner) const {
  state_->examiner = std::move(examiner);
}

void GrpcChannel::OnReferral(std::function<void()> referred) const {
  state_->on_referral = std::move(referred);
}

Dialer& GrpcChannel::dialer() const { return *state_->dialer; }
OutgoingCalls& GrpcChannel::calls() const { return *state_->calls; }
std::shared_ptr<Subchannel> GrpcChannel::subchannel() const { return state_->Current(); }

void GrpcChannel::ReportUnreachable(const absl::Status& why) const {
  MutexLock lock(state_->mu);
  state_->Record(why);
}

PeerHealth GrpcChannel::Health(const Connection* link) const {
  using HealthState = PeerHealth::State;
  const std::shared_ptr<Subchannel> current = subchannel();
  const std::shared_ptr<const Connection> client = current->client();
  PeerHealth health{address()};
  health.linked = link != nullptr;
  for (const Connection* connection : {client.get(), link}) {
    const auto liveness = connection == nullptr ? std::nullopt : connection->liveness();
    if (!liveness) continue;
    health.last_answer = std::max(health.last_answer, liveness->last_heard);
    // The first silent beat only sends the ping.
    if (health.state != HealthState::kSilent) {
      health.state = liveness->silent_beats > 1 ? HealthState::kSilent : HealthState::kAnswering;
    }
  }
  const bool is_timing_out = current->is_stalled();
  MutexLock lock(state_->mu);
  health.last_answer = state_->last_answer = std::max(state_->last_answer, health.last_answer);
  if (health.state != HealthState::kUnknown) {
    state_->problem = absl::OkStatus();
  } else if (!state_->problem.ok()) {
    health.state = HealthState::kUnreachable;
    health.problem = state_->problem.message();
  } else if (is_timing_out) {
    health.state = HealthState::kSilent;
  } else if (health.last_answer != absl::InfinitePast()) {
    health.state = HealthState::kAnswering;
  }
  return health;
}

void GrpcChannel::CallRaw(std::string method, const CallOptions& options,
                          const google::protobuf::MessageLite& request, RawDone done) const {
  if (options.cancellation.cancelled()) return done(options.cancellation.status());
  InFlight::Ticket ticket = calls().work.Enter();
  if (!ticket) return done(calls().shutdown.status());
  absl::StatusOr<grpc::ByteBuffer> bytes = Serialize(request);
  if (!bytes.ok()) return done(bytes.status());
  std::make_shared<UnaryCall>(std::move(ticket), state_, std::move(method), options, *bytes,
                              std::move(done))
      ->Start();
}

}  // namespace tensord
