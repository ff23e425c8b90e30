#ifndef TENSORD_LIB_KERNELS_STATE_RESOURCE_WITH_WAITERS_H_
#define TENSORD_LIB_KERNELS_STATE_RESOURCE_WITH_WAITERS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// What a ResourceWithWaiters keeps for each call.
struct WaitingCall {
  explicit WaitingCall(const StepContext& step)
      : pool(step.pool), cancellation(step.cancellation) {}

  ThreadPool* pool;
  Cancellation cancellation;
  Cancellation::Subscription subscription;
  absl::Status outcome;
};

// The base of a resource, owned by a shared_ptr, on which calls wait without holding a thread. The
// subclass decides which of them can go on. `Call` derives from WaitingCall, and has a method
// `Finish()`, which reports the outcome and is called with no lock held. Thread-safe.
template <typename Call>
class ResourceWithWaiters : public Resource,
                            public std::enable_shared_from_this<ResourceWithWaiters<Call>> {
 protected:
  // By order of arrival.
  using Calls = std::map<uint64_t, Call>;

  // Takes a call as far as it can go, and returns whether it has ended. A cancelled one must end.
  virtual bool Advance(Call& call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) = 0;
  // Advances the waiting calls, and moves those that end to `ended`, until none can go on.
  virtual void Serve(Calls& ended) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) = 0;

  // Adds `call` to `waiting`, a member of the subclass. If it need not wait it finishes on this
  // thread, and otherwise on its step's pool.
  void Submit(Calls& waiting, Call call) ABSL_LOCKS_EXCLUDED(mu_) {
    const Cancellation cancellation = call.cancellation;  // Another thread may end the call.
    uint64_t id = 0;
    Calls ended;
    {
      MutexLock lock(mu_);
      id = next_id_++;
      waiting.emplace(id, std::move(call));
      Serve(ended);
    }
    const typename Calls::node_type own = ended.extract(id);
    FinishOnPools(ended);
    if (own) return own.mapped().Finish();

    Cancellation::Subscription subscription = cancellation.OnCancel(
        [weak = this->weak_from_this(), &waiting, id](const absl::Status& /*why*/) {
          if (const auto resource = weak.lock()) resource->EndCancelled(waiting, id);
        });
    MutexLock lock(mu_);
    if (const auto found = waiting.find(id); found != waiting.end()) {
      found->second.subscription = std::move(subscription);
    }
  }

  // Calls `change` under the lock, and then serves the waiting calls. It may end some itself.
  void ChangeAndServe(absl::FunctionRef<void(Calls& ended)> change) ABSL_LOCKS_EXCLUDED(mu_) {
    Calls ended;
    {
      MutexLock lock(mu_);
      change(ended);
      Serve(ended);
    }
    FinishOnPools(ended);
  }

  // A finished call goes on with its step, which should not hold up the step that woke it.
  static void FinishOnPools(Calls& ended) {
    for (auto& [id, call] : ended) {
      ThreadPool* const pool = call.pool;
      pool->Schedule([call = std::move(call)]() mutable { call.Finish(); });
    }
  }

  mutable Mutex mu_;  // Guards the subclass's state too.

 private:
  void EndCancelled(Calls& waiting, uint64_t id) {
    ChangeAndServe([&](Calls& ended) ABSL_NO_THREAD_SAFETY_ANALYSIS {
      const auto found = waiting.find(id);
      if (found != waiting.end() && Advance(found->second)) ended.insert(waiting.extract(found));
    });
  }

  uint64_t next_id_ ABSL_GUARDED_BY(mu_) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_RESOURCE_WITH_WAITERS_H_
