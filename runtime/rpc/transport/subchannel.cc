#include "tensord/runtime/rpc/transport/subchannel.h"

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/runtime/core/shutting_down.h"

namespace tensord {
namespace {

absl::Status Connected() { return Cancelled("The connection is ready"); }

}  // namespace

void OutgoingCalls::Shutdown() {
  shutdown.Cancel(ShuttingDown());
  work.CloseAndWait();
}

Subchannel::Subchannel(std::shared_ptr<Dialer> dialer, std::shared_ptr<OutgoingCalls> calls,
                       std::function<void()> on_referral)
    : dialer_(std::move(dialer)),
      calls_(std::move(calls)),
      on_referral_(std::move(on_referral)),
      on_shutdown_(calls_->shutdown.Propagate(dropped_)) {}

Subchannel::~Subchannel() { Drop(Unavailable("The connection is no longer used")); }

std::shared_ptr<Http2Client> Subchannel::client() const {
  MutexLock lock(mu_);
  return client_;
}

bool Subchannel::is_stalled() const {
  MutexLock lock(mu_);
  return has_timed_out_ ||
         (opening_ && opening_->liveness().value_or(Connection::Liveness{}).silent_beats > 1);
}

Cancellation Subchannel::Connect(const Http2Client* spent) {
  Cancellation attempt;
  bool is_replaced = false;
  {
    MutexLock lock(mu_);
    if (attempt_) return *attempt_;
    is_replaced = client_.get() != spent;
    if (!is_replaced) attempt_ = attempt;
  }
  if (is_replaced) {
    attempt.Cancel(Connected());
  } else if (InFlight::Ticket ticket = calls_->work.Enter()) {
    dialer_->Dial(dropped_, [weak = weak_from_this(), ticket = std::move(ticket)](auto stream) {
      const std::shared_ptr<Subchannel> self = weak.lock();
      if (!self) return;
      stream.ok() ? self->Open(*std::move(stream), ticket) : self->EndAttempt(stream.status());
    });
  } else {
    EndAttempt(calls_->shutdown.status());
  }
  return attempt;
}

// A proxy accepts whether or not its task is there, and under TLS a refusal of our certificate
// comes after our handshake. So the attempt lasts until the server has spoken.
void Subchannel::Open(std::unique_ptr<Stream> stream, InFlight::Ticket ticket) {
  Http2Client::Observer observer;
  observer.on_ready = [weak = weak_from_this(),
                       ticket = std::move(ticket)](const absl::Status& outcome) {
    if (const auto self = weak.lock()) self->EndAttempt(outcome);
  };
  observer.on_silence = [dropped = dropped_](const absl::Status& why) {
    LOG(WARNING) << absl::CEscape(why.message());
    dropped.Cancel(why);
  };
  observer.on_referral = on_referral_;
  const auto client = std::make_shared<Http2Client>(dialer_->network(), std::move(stream),
                                                    dialer_->address(), std::move(observer));
  {
    MutexLock lock(mu_);
    opening_ = client;
  }
  client->Start(dropped_);
}

void Subchannel::EndAttempt(const absl::Status& outcome) {
  std::optional<Cancellation> attempt;
  std::shared_ptr<Http2Client> other;  // One that is spent closes by itself after its last call.
  {
    MutexLock lock(mu_);
    attempt.swap(attempt_);
    other.swap(opening_);
    if (outcome.ok()) client_.swap(other);
    has_timed_out_ = absl::IsDeadlineExceeded(outcome);
  }
  attempt->Cancel(outcome.ok() ? Connected() : outcome);
}

}  // namespace tensord
