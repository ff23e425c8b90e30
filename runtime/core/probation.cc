#include "tensord/runtime/core/probation.h"

#include <utility>

namespace tensord {

void Probation::Begin(absl::flat_hash_set<std::string> handles, std::function<void()> judge) {
  MutexLock lock(mu_);
  handles_ = std::move(handles);
  judge_ = std::move(judge);
  is_on_ = true;
}

void Probation::EndIfKnown(std::string_view handle) {
  {
    MutexLock lock(mu_);
    if (!handles_.contains(handle)) return;
    is_confirmed_ = true;
  }
  End();
}

void Probation::Admit(absl::AnyInvocable<void()> then) {
  std::function<void()> judge;
  {
    MutexLock lock(mu_);
    if (is_on_) {
      waiting_.push_back(std::exchange(then, nullptr));
      judge.swap(judge_);
    }
  }
  if (judge) judge();
  if (then) then();
}

bool Probation::Condemn() {
  MutexLock lock(mu_);
  handles_.clear();
  return !is_confirmed_;
}

void Probation::End() {
  std::vector<absl::AnyInvocable<void()>> waiting;
  std::function<void()> unused_judge;
  {
    MutexLock lock(mu_);
    is_on_ = false;
    unused_judge.swap(judge_);
    handles_.clear();
    waiting.swap(waiting_);
  }
  for (absl::AnyInvocable<void()>& then : waiting) then();
}

}  // namespace tensord
