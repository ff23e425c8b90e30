#ifndef TENSORD_LIB_EXECUTOR_TRACE_RECORDING_H_
#define TENSORD_LIB_EXECUTOR_TRACE_RECORDING_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/executor/plan.h"
#include "tensord/lib/executor/trace.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// Gathers a Trace of all that uses one pool, and so of one task. Unlike a step's Timeline it needs
// no help from the client, and sees no tensors, so steps run as they always do. Thread-safe.
class TraceRecording {
 public:
  // It is full when it has this many spans, or about this much of names.
  static constexpr size_t kMaxSpans = 400'000;
  static constexpr size_t kMaxSubjectBytes = size_t{8} << 20;

  // It records until Stop. UNAVAILABLE if the pool has a recording already, and RESOURCE_EXHAUSTED
  // if a full one would not fit in memory.
  static absl::StatusOr<std::shared_ptr<TraceRecording>> Start(const ThreadPool& pool);

  // All that steps pay while nothing is recorded.
  static bool IsAnyOn() { return num_on_.load(std::memory_order_relaxed) != 0; }
  // Null if the pool has none.
  static std::shared_ptr<TraceRecording> Of(const ThreadPool& pool) {
    return IsAnyOn() ? Find(pool) : nullptr;
  }

  // Each fills in the span's subject. They do nothing once it is full or stopped.
  void Add(Trace::Span span, const Plan& plan, const Plan::Node& node);
  void Add(Trace::Span span, std::string_view name);
  void Add(Trace::Span span, BusyNode node);

  // False once it is full or stopped.
  bool is_open() const { return is_open_.load(std::memory_order_relaxed); }

  // Call it once. Whoever still holds this object then holds next to no memory.
  Trace Stop();

 private:
  static constexpr int32_t kNoSubject = -1;

  explicit TraceRecording(const ThreadPool& pool) : pool_(pool) {}

  static std::shared_ptr<TraceRecording> Find(const ThreadPool& pool);

  int32_t AddSubject(BusyNode subject) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void AddSpan(Trace::Span span) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  // These two are hints, which order nothing.
  static inline std::atomic<int> num_on_ = 0;
  std::atomic<bool> is_open_ = true;  // Changes under `mu_`.

  const ThreadPool& pool_;
  Mutex mu_;
  Trace trace_ ABSL_GUARDED_BY(mu_);
  size_t subject_bytes_ ABSL_GUARDED_BY(mu_) = 0;
  // For each node of each graph. The graphs are not kept alive, since their constants may be large.
  std::map<std::weak_ptr<const Graph>, std::vector<int32_t>, std::owner_less<>> subjects_by_node_
      ABSL_GUARDED_BY(mu_);
  absl::flat_hash_map<std::string, int32_t> subjects_by_name_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_TRACE_RECORDING_H_
