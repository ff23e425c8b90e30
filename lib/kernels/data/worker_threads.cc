#include "tensord/lib/kernels/data/worker_threads.h"

#include <algorithm>
#include <cstdint>

namespace tensord {

void WorkerThreads::Submit(Producer& producer) {
  waiting_.push_back(&producer);
  if (num_threads_ >= max_threads_) return;
  ++num_threads_;
  pool_.ScheduleBlocking([self = shared_from_this()] { self->Serve(); });
}

int64_t WorkerThreads::Withdraw(Producer& producer) {
  const auto withdrawn = std::remove(waiting_.begin(), waiting_.end(), &producer);
  const int64_t count = waiting_.end() - withdrawn;
  waiting_.erase(withdrawn, waiting_.end());
  return count;
}

void WorkerThreads::Await(absl::FunctionRef<bool()> condition) {
  while (!condition()) changed_.Wait(mu_);
}

absl::Status WorkerThreads::Await(const Cancellation& cancellation,
                                  absl::FunctionRef<bool()> condition) {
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

void WorkerThreads::Serve() {
  MutexLock lock(mu_);
  while (!waiting_.empty()) {
    Producer* const producer = waiting_.front();
    waiting_.pop_front();
    producer->Work();
  }
  --num_threads_;
}

}  // namespace tensord
