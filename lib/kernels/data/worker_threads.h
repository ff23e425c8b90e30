#ifndef TENSORD_LIB_KERNELS_DATA_WORKER_THREADS_H_
#define TENSORD_LIB_KERNELS_DATA_WORKER_THREADS_H_

#include <cstdint>
#include <deque>

#include "tensord/lib/kernels/data/monitor.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// The threads that produce elements in the background for one iterator, or for all the inputs of a
// parallel interleave, with the lock that they share. They are the pool's blocking threads, taken
// while there is work, and at most `max_threads` at a time. Must be owned by a shared_ptr.
class WorkerThreads : public Monitor {
 public:
  class Producer {
   public:
    virtual ~Producer() = default;
    // Called with the lock held, which it releases while it works.
    virtual void Work() = 0;
  };

  WorkerThreads(ThreadPool& pool, int64_t max_threads) : pool_(pool), max_threads_(max_threads) {}

  // Has `producer.Work()` called once, when a thread is free.
  void Submit(Producer& producer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Drops those calls of it that have not begun, and returns their number.
  int64_t Withdraw(Producer& producer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

 private:
  void Serve() ABSL_LOCKS_EXCLUDED(mu_);

  ThreadPool& pool_;
  const int64_t max_threads_;
  std::deque<Producer*> waiting_ ABSL_GUARDED_BY(mu_);
  int64_t num_threads_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_WORKER_THREADS_H_
