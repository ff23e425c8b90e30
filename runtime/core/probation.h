#ifndef TENSORD_RUNTIME_CORE_PROBATION_H_
#define TENSORD_RUNTIME_CORE_PROBATION_H_

#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/any_invocable.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// Keeps a new job from inheriting what a task has resumed. That state is on probation until a call
// names one of its sessions, which shows that its job goes on. A new session that comes first waits
// for a verdict. Thread-safe.
class Probation {
 public:
  // `handles` are those of the sessions, and of the legacy session's graphs. `judge` is called at
  // most once, must not block, and must lead to a call of End.
  void Begin(absl::flat_hash_set<std::string> handles, std::function<void()> judge);

  void NoteUseOf(std::string_view handle) {
    if (is_on_.load(std::memory_order_acquire)) EndIfKnown(handle);
  }
  // Calls `then` once a new session may see what the task holds.
  void Admit(absl::AnyInvocable<void()> then);

  // For the judge. Returns false if a call has just shown that the job goes on. Otherwise no call
  // will, and the state must be dropped before End.
  bool Condemn();
  void End();

 private:
  void EndIfKnown(std::string_view handle);

  // Orders the dropping of the state before the sessions that do not wait.
  std::atomic<bool> is_on_ = false;
  Mutex mu_;
  absl::flat_hash_set<std::string> handles_ ABSL_GUARDED_BY(mu_);
  bool is_confirmed_ ABSL_GUARDED_BY(mu_) = false;
  std::function<void()> judge_ ABSL_GUARDED_BY(mu_);
  std::vector<absl::AnyInvocable<void()>> waiting_ ABSL_GUARDED_BY(mu_);
};

// As Probation::Admit. `probation` may be null.
inline void AfterProbation(Probation* probation, absl::AnyInvocable<void()> then) {
  probation == nullptr ? then() : probation->Admit(std::move(then));
}

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_PROBATION_H_
