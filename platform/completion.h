// Ways to wait for asynchronous calls without holding a thread. All are thread-safe.
#ifndef TENSORD_PLATFORM_COMPLETION_H_
#define TENSORD_PLATFORM_COMPLETION_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"

namespace tensord {

// Calls `start(i, part_done)` for each i in [0, count), and `done` with the first error once every
// part has ended.
void ForEachAsync(size_t count, absl::FunctionRef<void(size_t, Done)> start, Done done);

// Counts work that is under way, so that its owner can close once there is none.
class InFlight {
 public:
  // Copies share one unit of work, which ends with the last of them. Hold no lock then.
  using Ticket = std::shared_ptr<void>;

  // Null once closed.
  Ticket Enter();
  // Refuses new work, and calls `idle` when the rest has ended. May be called again.
  void Close(absl::AnyInvocable<void()> idle);
  void CloseAndWait();

 private:
  struct Closers {
    ~Closers();
    std::vector<absl::AnyInvocable<void()>> callbacks;
  };

  Mutex mu_;
  std::shared_ptr<Closers> open_ ABSL_GUARDED_BY(mu_) = std::make_shared<Closers>();
  std::weak_ptr<Closers> closers_ ABSL_GUARDED_BY(mu_) = open_;
};

// Blocks until `start` has called its argument with a Result, which it must do exactly once. It
// allocates nothing. Not for a pool's threads.
template <typename Result, typename Start>
Result Await(Start start) {
  Mutex mu;
  CondVar is_set;
  std::optional<Result> result;
  start([&](Result value) {
    MutexLock lock(mu);
    result.emplace(std::move(value));
    is_set.NotifyOne();
  });
  MutexLock lock(mu);
  while (!result) is_set.Wait(mu);
  return *std::move(result);
}

}  // namespace tensord

#endif  // TENSORD_PLATFORM_COMPLETION_H_
