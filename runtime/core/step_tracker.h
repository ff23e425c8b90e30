#ifndef TENSORD_RUNTIME_CORE_STEP_TRACKER_H_
#define TENSORD_RUNTIME_CORE_STEP_TRACKER_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"
#include "tensord/runtime/core/snapshot.h"

namespace tensord {

// The running steps of a master or of a worker, and how long the ended ones took. A task has
// trackers only if it serves its status. Thread-safe.
class StepTracker {
 public:
  static constexpr size_t kMaxListedSteps = 256;
  static constexpr size_t kRecentSteps = 1024;

  // Fills in what it knows, with one of `awaited_tasks` for each part. It is called under the
  // tracker's lock, and only when someone looks, so a step builds no strings.
  using Describe = absl::AnyInvocable<void(StepSnapshot&) const>;

  // Lists a step until it ends or this is destroyed.
  class Entry {
   public:
    Entry(StepTracker& tracker, size_t num_parts, Describe describe);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    // Set it when the part's task has answered.
    std::atomic<bool>& has_answered(size_t part) { return has_answered_[part]; }
    // Counts the step in the times. Call it at most once.
    void End(const absl::Status& outcome);

   private:
    friend class StepTracker;

    StepTracker& tracker_;
    const Describe describe_;
    std::vector<std::atomic<bool>> has_answered_;
    const std::chrono::steady_clock::time_point begun_ = std::chrono::steady_clock::now();
    std::optional<std::list<const Entry*>::iterator> place_;
  };

  // Lists a step with `tracker`, if that is not null, until `done` is called. `done` is a Done or a
  // DoneWith, and is replaced. It owns the result.
  template <typename Callback>
  static Entry* Track(StepTracker* tracker, size_t num_parts, Describe describe, Callback& done) {
    if (tracker == nullptr) return nullptr;
    auto entry = std::make_unique<Entry>(*tracker, num_parts, std::move(describe));
    Entry* const result = entry.get();
    // In this order, so that a callback which is never called also drops the entry first.
    done = [owned = std::pair(std::move(done), std::move(entry))](auto outcome) mutable {
      if constexpr (std::is_same_v<decltype(outcome), absl::Status>) {
        owned.second->End(outcome);
      } else {
        owned.second->End(outcome.status());
      }
      owned.first(std::move(outcome));
    };
    return result;
  }
  // Likewise for this task's partition of a step. `session` must last as long.
  template <typename Callback>
  static void TrackPartition(StepTracker* tracker, int64_t id, const std::string& session,
                             Callback& done) {
    const auto describe = [id, &session](StepSnapshot& step) {
      step.id = id;
      step.session = session;
    };
    Track(tracker, 0, describe, done);
  }

  // The oldest kMaxListedSteps, oldest first.
  std::vector<StepSnapshot> Running() const;
  StepTimes Times() const;

 private:
  mutable Mutex mu_;
  std::list<const Entry*> running_ ABSL_GUARDED_BY(mu_);
  StepTimes times_ ABSL_GUARDED_BY(mu_);  // Its `recent` is a ring.
  size_t num_ended_ ABSL_GUARDED_BY(mu_) = 0;
  std::chrono::steady_clock::time_point last_end_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_STEP_TRACKER_H_
