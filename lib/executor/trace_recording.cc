#include "tensord/lib/executor/trace_recording.h"

#include <algorithm>
#include <utility>

#include "tensord/lib/executor/node_description.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/monotonic_clock.h"
#include "tensord/platform/scratch_scope.h"

namespace tensord {
namespace {

// For its entry in a map, and the object that a weak pointer keeps allocated.
constexpr size_t kBytesPerGraph = 512;

struct Recordings {
  Mutex mu;
  std::map<const ThreadPool*, std::shared_ptr<TraceRecording>> by_pool ABSL_GUARDED_BY(mu);
};

Recordings& AllRecordings() {
  static auto* const recordings = new Recordings();
  return *recordings;
}

}  // namespace

absl::StatusOr<std::shared_ptr<TraceRecording>> TraceRecording::Start(const ThreadPool& pool) {
  if (!HasRoomFor(kMaxSpans * sizeof(Trace::Span) + 2 * kMaxSubjectBytes)) {
    return OutOfMemory("recording a trace");
  }
  std::shared_ptr<TraceRecording> recording(new TraceRecording(pool));
  {
    MutexLock lock(recording->mu_);
    recording->trace_.spans.reserve(kMaxSpans);  // So that no step waits for it to grow.
    recording->trace_.start_nanos = MonotonicNanos();
  }
  Recordings& all = AllRecordings();
  MutexLock lock(all.mu);
  if (!all.by_pool.emplace(&pool, recording).second) {
    return Unavailable("Another trace is being recorded");
  }
  ++num_on_;
  return recording;
}

std::shared_ptr<TraceRecording> TraceRecording::Find(const ThreadPool& pool) {
  Recordings& all = AllRecordings();
  MutexLock lock(all.mu);
  const auto found = all.by_pool.find(&pool);
  return found != all.by_pool.end() && found->second->is_open() ? found->second : nullptr;
}

void TraceRecording::Add(Trace::Span span, const Plan& plan, const Plan::Node& node) {
  const ScratchScope suspended(nullptr);  // The trace's memory must not fail a step.
  MutexLock lock(mu_);
  if (!is_open()) return;
  auto graph = subjects_by_node_.find(plan.graph);
  if (graph == subjects_by_node_.end()) {
    graph = subjects_by_node_.try_emplace(plan.graph, plan.infos.size(), kNoSubject).first;
    subject_bytes_ += kBytesPerGraph + plan.infos.size() * sizeof(int32_t);
  }
  int32_t& subject = graph->second[node.info->id];
  if (subject == kNoSubject) subject = AddSubject(DescribeNode(plan, node));
  span.subject = subject;
  AddSpan(span);
}

void TraceRecording::Add(Trace::Span span, std::string_view name) {
  const ScratchScope suspended(nullptr);
  MutexLock lock(mu_);
  if (!is_open()) return;
  const auto [entry, is_new] = subjects_by_name_.try_emplace(name);
  if (is_new) entry->second = AddSubject({BusyNode::State::kComputing, entry->first, {}, {}, {}});
  span.subject = entry->second;
  AddSpan(span);
}

void TraceRecording::Add(Trace::Span span, BusyNode node) {
  MutexLock lock(mu_);
  if (!is_open()) return;
  span.subject = AddSubject(std::move(node));
  AddSpan(span);
}

int32_t TraceRecording::AddSubject(BusyNode subject) {
  subject_bytes_ += sizeof subject + subject.name.size() + subject.op.size() +
                    subject.subject.size() + subject.source.size();
  trace_.subjects.push_back(std::move(subject));
  return static_cast<int32_t>(trace_.subjects.size() - 1);
}

void TraceRecording::AddSpan(Trace::Span span) {
  span.start_nanos = std::max(span.start_nanos, trace_.start_nanos);
  if (span.end_nanos > span.start_nanos) trace_.spans.push_back(span);
  if (trace_.spans.size() < kMaxSpans && subject_bytes_ < kMaxSubjectBytes) return;
  trace_.is_full = true;
  trace_.end_nanos = MonotonicNanos();
  is_open_.store(false, std::memory_order_relaxed);
}

Trace TraceRecording::Stop() {
  {
    Recordings& all = AllRecordings();
    MutexLock lock(all.mu);
    all.by_pool.erase(&pool_);
    --num_on_;
  }
  MutexLock lock(mu_);
  if (is_open()) trace_.end_nanos = MonotonicNanos();
  is_open_.store(false, std::memory_order_relaxed);
  subjects_by_node_.clear();
  subjects_by_name_ = decltype(subjects_by_name_)();
  return std::exchange(trace_, {});
}

}  // namespace tensord
