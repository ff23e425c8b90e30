#include "tensord/platform/completion.h"

namespace tensord {

void ForEachAsync(size_t count, absl::FunctionRef<void(size_t, Done)> start, Done done) {
  struct Join {
    void Arrive(const absl::Status& part) {
      {
        MutexLock lock(mu);
        status.Update(part);
        if (--pending > 0) return;
      }
      std::exchange(done, nullptr)(status);
    }

    Mutex mu;
    size_t pending = 0;
    absl::Status status;
    Done done;
  };
  auto join = std::make_shared<Join>();
  join->pending = count + 1;  // The last is this loop, whose `start` may use what `done` owns.
  join->done = std::move(done);
  for (size_t i = 0; i < count; ++i) {
    start(i, [join](const absl::Status& part) { join->Arrive(part); });
  }
  join->Arrive(absl::OkStatus());
}

InFlight::Closers::~Closers() {
  for (absl::AnyInvocable<void()>& idle : callbacks) idle();
}

InFlight::Ticket InFlight::Enter() {
  MutexLock lock(mu_);
  return open_;
}

void InFlight::Close(absl::AnyInvocable<void()> idle) {
  std::shared_ptr<Closers> closers;  // May be the last owner, so it outlives the lock.
  MutexLock lock(mu_);
  closers = closers_.lock();
  if (!closers) closers = std::make_shared<Closers>();
  closers->callbacks.push_back(std::move(idle));
  open_ = nullptr;
}

void InFlight::CloseAndWait() {
  Await<bool>([this](const auto& idle) { Close([idle] { idle(true); }); });
}

}  // namespace tensord
