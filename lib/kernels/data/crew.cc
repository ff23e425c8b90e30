#include "tensord/lib/kernels/data/crew.h"

#include <algorithm>
#include <cstdint>

namespace tensord {

void Crew::Submit(Task& task) {
  waiting_.push_back(&task);
  if (num_threads_ >= max_threads_) return;
  ++num_threads_;
  pool_.ScheduleBlocking([self = shared_from_this()] { self->Serve(); });
}

int64_t Crew::Withdraw(Task& task) {
  const auto withdrawn = std::remove(waiting_.begin(), waiting_.end(), &task);
  const int64_t count = waiting_.end() - withdrawn;
  waiting_.erase(withdrawn, waiting_.end());
  return count;
}

void Crew::Await(absl::FunctionRef<bool()> condition) {
  while (!condition()) changed_.Wait(mu_);
}

absl::Status Crew::Await(const Cancellation& cancellation, absl::FunctionRef<bool()> condition) {
  if (condition()) return absl::OkStatus();
  Cancellation::Subscription subscription;
  {
    const MutexUnlock unlock(mu_);  // The callback may run at once.
    subscription = cancellation.OnCancel([self = shared_from_this()](const absl::Status& /*why*/) {
      MutexLock lock(self->mu_);
      self->Notify();
    });
  }
  Await([&] { return condition() || cancellation.cancelled(); });
  return cancellation.status();
}

void Crew::Serve() {
  MutexLock lock(mu_);
  while (!waiting_.empty()) {
    Task* const task = waiting_.front();
    waiting_.pop_front();
    task->Work();
  }
  --num_threads_;
}

}  // namespace tensord
