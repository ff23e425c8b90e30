// Holds what a kernel takes from the heap to the limit of memory_limit.h, with no help from the
// kernel.
#ifndef TENSORD_PLATFORM_SCRATCH_SCOPE_H_
#define TENSORD_PLATFORM_SCRATCH_SCOPE_H_

#include <atomic>
#include <cstddef>
#include <utility>

#include "tensord/platform/exception_status.h"
#include "tensord/platform/status.h"

namespace tensord {

// Marks a thread's work as safe to abandon: it changes nothing that outlives it. In a program that
// links //platform:limited_new, `new` then throws rather than pass the limit. Where an exception
// would end the process, as in a destructor, `new` gives the memory and the work fails afterwards.
// The shards that the work hands to a ThreadPool are in the scope too. It lives on the stack.
class ScratchScope {
 public:
  // Work is checked each time it has asked for this much. So small work runs even on a full task.
  static constexpr size_t kUncheckedBytes = size_t{1} << 20;

  // The Status or StatusOr of `work`, or RESOURCE_EXHAUSTED if it was refused memory.
  template <typename Work>
  static auto Run(Work&& work) {
    ScratchScope scope;
    auto result = CatchExceptions([&] { return CallOutOfLine(work); });
    if (scope.has_failed()) result = scope.Error();
    return result;
  }

  // For a caller that catches by itself, and then asks `has_failed`. The work must be a call that
  // cannot be inlined, since the function that holds the scope is not checked for noexcept parts.
  ScratchScope() : root_(this), outer_(std::exchange(current_, this)) {
    unchecked_bytes_ = kUncheckedBytes;
  }

  // Joins the scope of another thread, which outlasts this one. Null suspends this thread's scope,
  // for code that an exception would damage.
  explicit ScratchScope(ScratchScope* joined)
      : root_(joined == nullptr ? nullptr : joined->root_),
        outer_(std::exchange(current_, joined == nullptr ? nullptr : this)) {}
  ScratchScope(const ScratchScope&) = delete;
  ScratchScope& operator=(const ScratchScope&) = delete;
  ~ScratchScope() { current_ = outer_; }

  // This thread's, or null.
  static ScratchScope* Current() { return current_; }

  // For `new`: counts `bytes`, and returns whether the limit should be checked for them.
  static bool IsCheckDue(size_t bytes) {
    if (current_ == nullptr) return false;
    const bool is_due = bytes >= unchecked_bytes_;
    unchecked_bytes_ = is_due ? kUncheckedBytes : unchecked_bytes_ - bytes;
    return is_due;
  }

  // For an inner loop that cannot return a status: whether it must skip a copy of strings that has
  // no room. The scope then fails. Outside a scope nothing is skipped.
  static bool MustSkip(size_t bytes);

  // For code that has met the limit on this scope's thread: whether it may throw. If not, it goes
  // on, and the scope fails. What a shared library takes is let pass without a failure.
  bool PrepareToThrow();

  // Whether the work has met the limit without an exception, and the error for that.
  bool has_failed() const {
    return root_->failed_action_.load(std::memory_order_relaxed) != nullptr;
  }
  absl::Status Error() const;

 private:
  template <typename Work>
  [[gnu::noinline]] static auto CallOutOfLine(Work& work) {
    return work();
  }

  static inline thread_local ScratchScope* current_ = nullptr;
  static inline thread_local size_t unchecked_bytes_ = kUncheckedBytes;

  ScratchScope* const root_;
  ScratchScope* const outer_;
  // For the error's text. Only the root's is used, and is read after all shards have ended.
  std::atomic<const char*> failed_action_ = nullptr;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_SCRATCH_SCOPE_H_
