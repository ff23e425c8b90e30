#include "tensord/lib/kernels/data/worker_threads.h"

#include <algorithm>
#include <cstdint>

namespace tensord {

void WorkerThreads::Submit(Producer& producer) {
  waiting_.push_back(&producer);
  if (num_threads_ >= max_threads_) return;
  ++num_threads_;
  pool_.ScheduleBlocking([this, keep_alive = shared_from_this()] { Serve(); });
}

int64_t WorkerThreads::Withdraw(Producer& producer) {
  const auto withdrawn = std::remove(waiting_.begin(), waiting_.end(), &producer);
  const int64_t count = waiting_.end() - withdrawn;
  waiting_.erase(withdrawn, waiting_.end());
  return count;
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
