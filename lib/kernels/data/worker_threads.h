#ifndef TENSORD_LIB_KERNELS_DATA_WORKER_THREADS_H_
#define TENSORD_LIB_KERNELS_DATA_WORKER_THREADS_H_

#include <cstdint>
#include <deque>
#include <memory>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// A lock whose waits can be cancelled, and a limit on the threads that work for those who share
// it. It holds no thread while there is no work. Must be owned by a shared_ptr.
class WorkerThreads : public std::enable_shared_from_this<WorkerThreads> {
 public:
  class Producer {
   public:
    virtual ~Producer() = default;
    // Called with the lock held, which it releases while it works.
    virtual void Work() = 0;
  };

  WorkerThreads(ThreadPool& pool, int64_t max_threads) : pool_(pool), max_threads_(max_threads) {}

  Mutex& mu() ABSL_LOCK_RETURNED(mu_) { return mu_; }

  // Has `task` run once, when a thread is free.
  void Submit(Producer& producer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Drops the runs of `task` that have not begun, and returns their number.
  int64_t Withdraw(Producer& producer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  // Waits until `condition` holds, which is tested under the lock.
  void Await(absl::FunctionRef<bool()> condition) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status Await(const Cancellation& cancellation, absl::FunctionRef<bool()> condition)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Call it after a change that may make such a condition hold.
  void Notify() { changed_.NotifyAll(); }

 private:
  void Serve() ABSL_LOCKS_EXCLUDED(mu_);

  ThreadPool& pool_;
  const int64_t max_threads_;
  Mutex mu_;
  CondVar changed_;
  std::deque<Producer*> waiting_ ABSL_GUARDED_BY(mu_);
  int64_t num_threads_ ABSL_GUARDED_BY(mu_) = 0;
};

// Releases a held lock for a scope.
class MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mu) : mu_(mu) { mu_.unlock(); }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;
  ~MutexUnlock() { mu_.lock(); }

 private:
  Mutex& mu_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_WORKER_THREADS_H_
