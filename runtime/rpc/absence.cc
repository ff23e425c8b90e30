#include "tensord/runtime/rpc/absence.h"

#include <algorithm>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/runtime/core/peer_errors.h"
#include "tensord/runtime/net/async_wait.h"

namespace tensord {
namespace {

constexpr absl::Duration kQuestionTimeout = absl::Seconds(2);
// A successor takes its port before it loads, so the pause between questions seldom adds to a wait.
constexpr absl::Duration kShortestPause = absl::Milliseconds(10);
constexpr absl::Duration kLongestPause = absl::Milliseconds(500);
constexpr int kAbsencePerPause = 30;

absl::Status Over() { return Cancelled("The absence is over"); }

}  // namespace

Absence::State Absence::state() const {
  MutexLock lock(mu_);
  return state_;
}

std::optional<absl::Duration> Absence::length() const {
  MutexLock lock(mu_);
  if (state_.stage == Stage::kPresent) return std::nullopt;
  return absl::FromChrono(std::chrono::steady_clock::now() - began_);
}

void Absence::Begin(Stage stage) {
  const GrpcChannel& channel = task_->channel();
  if (patience_ <= absl::ZeroDuration() || channel.calls().shutdown.cancelled()) return;
  std::optional<Cancellation> end;
  {
    MutexLock lock(mu_);
    news_ = stage;
    if (stage <= state_.stage) return;
    if (state_.stage == Stage::kPresent) {
      LOG(INFO) << "Waiting for the task at " << absl::CEscape(channel.address())
                << " to come back";
      began_ = std::chrono::steady_clock::now();
      has_given_up_ = false;
      give_up_ = channel.dialer().network().timer().After(
          patience_, [weak = weak_from_this(), signal = state_.end.emplace()] {
            if (const auto self = weak.lock()) self->GiveUp(signal);
          });
    }
    state_.stage = stage;
    ++state_.changes;
    end = state_.end;
  }
  if (stage == Stage::kAway) Watch(*end);
}

void Absence::Suspect() {
  {
    MutexLock lock(mu_);
    if (has_given_up_) return;
  }
  Begin(Stage::kAway);
}

void Absence::NoteAnswer() {
  MutexLock lock(mu_);
  has_given_up_ = false;
}

void Absence::Cancel() {
  std::optional<Cancellation> end;
  {
    MutexLock lock(mu_);
    if (news_ == Stage::kLeaving) news_ = Stage::kPresent;
    if (state_.stage != Stage::kLeaving) return;
    end = state_.end;
    Close(/*gives_up=*/false);
  }
  end->Cancel(Over());
}

void Absence::Watch(const Cancellation& end) {
  if (end.cancelled() || task_->channel().calls().shutdown.cancelled()) return;
  {
    MutexLock lock(mu_);
    news_ = Stage::kPresent;
  }
  CallOptions options(end);
  options.timeout = kQuestionTimeout;
  task_->GetStatus(options, {}, [weak = weak_from_this(), end](const auto& answer) {
    const std::shared_ptr<Absence> self = weak.lock();
    if (!self) return;
    if (answer.ok()) {
      return self->task_->Relink([self, end](const absl::Status& /*ok*/) { self->OnAnswer(end); });
    }
    if (!absl::IsDeadlineExceeded(answer.status())) return self->Retry(end);
    // The old port may stay open and silent, while the name has moved to the successor's host.
    const GrpcChannel& channel = self->task_->channel();
    channel.dialer().CheckMoved(
        end, [self, end, ticket = channel.calls().work.Enter()](bool has_moved) {
          if (has_moved) {
            self->task_->channel().subchannel()->Drop(
                AsPeerStillRunning(Unavailable("The task has moved to another host")));
          }
          self->Watch(end);
        });
  });
}

void Absence::OnAnswer(const Cancellation& end) {
  EndOfLife();  // First, so that no step which has only waited is taken for one that was cut short.
  Stage news = Stage::kPresent;
  {
    MutexLock lock(mu_);
    if (end.cancelled()) return;
    news = news_;
    if (news == Stage::kLeaving) state_.stage = news;
    if (news == Stage::kPresent) Close(/*gives_up=*/false);
  }
  if (news == Stage::kPresent) end.Cancel(Over());
  if (news == Stage::kAway) Watch(end);
}

void Absence::Close(bool gives_up) {
  state_ = {Stage::kPresent, std::nullopt, state_.changes + 1};
  has_given_up_ = gives_up;
  give_up_ = {};
}

void Absence::Retry(const Cancellation& end) {
  const GrpcChannel& channel = task_->channel();
  const absl::Duration pause = std::clamp(
      length().value_or(absl::ZeroDuration()) / kAbsencePerPause, kShortestPause, kLongestPause);
  WaitForAny(channel.dialer().network().timer(), {end, channel.calls().shutdown}, pause,
             [weak = weak_from_this(), end] {
               if (const auto self = weak.lock()) self->Watch(end);
             });
}

void Absence::GiveUp(const Cancellation& end) {
  const absl::Status why =
      Unavailable("The task at ", task_->channel().address(), " has not come back within ",
                  absl::FormatDuration(patience_), " (--restart_wait_seconds)");
  Cancellation life;
  {
    MutexLock lock(mu_);
    if (!state_.end || end.cancelled()) return;
    Close(/*gives_up=*/true);
    std::swap(life, end_of_life_);
  }
  LOG(WARNING) << absl::CEscape(why.message());
  life.Cancel(why);
  end.Cancel(why);
}

Cancellation Absence::EndOfLife() {
  std::optional<Cancellation> ended;
  std::optional<Cancellation> current;
  {
    MutexLock lock(mu_);
    if (const RestartingPeer::Life now = task_->life(); !(std::exchange(life_, now) == now)) {
      ended = std::exchange(end_of_life_, Cancellation());
    }
    current = end_of_life_;
  }
  if (ended) ended->Cancel(Unavailable("The task was killed during the step"));
  return *current;
}

}  // namespace tensord
