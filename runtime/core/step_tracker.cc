#include "tensord/runtime/core/step_tracker.h"

#include <algorithm>
#include <string>
#include <utility>

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

absl::Duration Since(Clock::time_point then) { return absl::FromChrono(Clock::now() - then); }

size_t BucketOf(absl::Duration time) {
  const auto& bounds = StepTimes::kBucketSeconds;
  return std::lower_bound(bounds.begin(), bounds.end(), absl::ToDoubleSeconds(time)) -
         bounds.begin();
}

}  // namespace

StepTracker::Entry::Entry(StepTracker& tracker, size_t num_parts, Describe describe)
    : tracker_(tracker), describe_(std::move(describe)), has_answered_(num_parts) {
  MutexLock lock(tracker_.mu_);
  place_ = tracker_.running_.insert(tracker_.running_.end(), this);
}

StepTracker::Entry::~Entry() {
  if (!place_) return;
  MutexLock lock(tracker_.mu_);
  tracker_.running_.erase(*place_);
}

void StepTracker::Entry::End(const absl::Status& outcome) {
  if (!place_) return;
  const Clock::time_point now = Clock::now();
  const absl::Duration time = absl::FromChrono(now - begun_);
  MutexLock lock(tracker_.mu_);
  tracker_.running_.erase(*place_);
  place_.reset();
  tracker_.last_end_ = now;
  StepTimes& times = tracker_.times_;
  ++times.ended[outcome.code()];
  ++times.buckets[BucketOf(time)];
  times.total += time;
  if (times.recent.size() < kRecentSteps) times.recent.emplace_back();
  times.recent[tracker_.num_ended_++ % kRecentSteps] = time;
}

std::vector<StepSnapshot> StepTracker::Running() const {
  std::vector<StepSnapshot> steps;
  MutexLock lock(mu_);
  for (const Entry* entry : running_) {
    if (steps.size() == kMaxListedSteps) break;
    StepSnapshot& step = steps.emplace_back();
    step.age = Since(entry->begun_);
    entry->describe_(step);
    std::vector<std::string> tasks = std::exchange(step.awaited_tasks, {});
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (!entry->has_answered_[i]) step.awaited_tasks.push_back(std::move(tasks[i]));
    }
  }
  return steps;
}

StepTimes StepTracker::Times() const {
  StepTimes times;
  {
    MutexLock lock(mu_);
    times = times_;
    times.running = running_.size();
    if (!running_.empty()) times.oldest_running = Since(running_.front()->begun_);
    if (num_ended_ > 0) times.since_last_end = Since(last_end_);
  }
  std::sort(times.recent.begin(), times.recent.end());
  return times;
}

}  // namespace tensord
