#include "tensord/runtime/step/kill_watch.h"

#include <atomic>
#include <memory>

#include "absl/log/log.h"
#include "tensord/platform/completion.h"

namespace tensord {

KillWatch::KillWatch(const RegisteredPartitions& partitions) {
  for (const auto& partition : partitions) {
    RestartingPeer* const peer = partition->task->worker->restarts();
    if (peer == nullptr) continue;
    if (const auto life = peer->life()) lives_.emplace_back(peer, *life);
  }
}

uint64_t KillWatch::num_kills() const {
  uint64_t total = 0;
  for (const auto& [peer, life] : lives_) total += life.kills;
  return total;
}

void KillWatch::CancelOnKill(const Cancellation& step) {
  for (const auto& [peer, life] : lives_) {
    on_kills_.push_back(peer->EndOfLife().Propagate(step));
    if (!(peer->life() == life)) step.Cancel(Unavailable("A task was killed during the step"));
  }
}

void KillWatch::AwaitVerdict(const Cancellation& cancellation,
                             absl::AnyInvocable<void(bool)> done) const {
  const auto has_resumed = std::make_shared<std::atomic<bool>>(false);
  ForEachAsync(
      lives_.size(),
      [&](size_t i, Done checked) {
        lives_[i].first->CheckResumedSince(
            lives_[i].second, cancellation,
            [has_resumed, checked = std::move(checked)](bool is_so) mutable {
              if (is_so) *has_resumed = true;
              checked(absl::OkStatus());
            });
      },
      [has_resumed, cancellation, done = std::move(done)](const absl::Status& /*ok*/) mutable {
        const bool repeats = *has_resumed && !cancellation.cancelled();
        LOG_IF_EVERY_N_SEC(WARNING, repeats, 1)
            << "Running a step again that a killed task has cut short. It may count twice.";
        done(repeats);
      });
}

}  // namespace tensord
