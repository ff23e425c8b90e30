#ifndef TENSORD_PLATFORM_BLOCKING_THREADS_H_
#define TENSORD_PLATFORM_BLOCKING_THREADS_H_

#include <deque>
#include <list>
#include <thread>

#include "absl/functional/any_invocable.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// Threads for work that waits, as on files. One starts whenever all are busy, and ends after some
// idle seconds. Past `max_threads`, or if the system has no more, work queues. Thread-safe.
class BlockingThreads {
 public:
  explicit BlockingThreads(int max_threads) : max_threads_(max_threads) {}
  ~BlockingThreads() { Drain(); }

  void Schedule(absl::AnyInvocable<void()> work);

  // Waits for all work, and whatever that schedules, and joins the threads. Returns whether there
  // were any.
  bool Drain();

 private:
  void Serve(std::list<std::thread>::iterator self);

  const int max_threads_;
  Mutex mu_;
  CondVar has_work_;
  CondVar thread_ended_;
  std::deque<absl::AnyInvocable<void()>> queue_ ABSL_GUARDED_BY(mu_);
  std::list<std::thread> threads_ ABSL_GUARDED_BY(mu_);
  std::thread last_ended_ ABSL_GUARDED_BY(mu_);  // The next thread to end joins it.
  int idle_ ABSL_GUARDED_BY(mu_) = 0;
  bool draining_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_BLOCKING_THREADS_H_
