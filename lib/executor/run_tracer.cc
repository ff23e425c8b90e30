#include "tensord/lib/executor/run_tracer.h"

namespace tensord {
namespace {

using Activity = Trace::Activity;

// Most nodes are shorter, and would fill a recording in a fraction of a second.
constexpr int64_t kMinNanos = 2'000;
// Likewise, a dataset may call a function for each number.
constexpr int64_t kMinRunNanos = 10'000;
// To wake a thread takes up to about this long, even if it is idle.
constexpr int64_t kMinThreadWaitNanos = 100'000;

}  // namespace

bool RunTracer::UpdateSlowly() {
  if (!is_on() || !recording_->is_open()) recording_ = TraceRecording::Of(*step_->pool);
  return is_on();
}

void RunTracer::NodeFinished(const Plan::Node& node, const RunObserver::Timing& timing) const {
  const bool computes = node.kind == Plan::Kind::kKernel || node.kind == Plan::Kind::kSend;
  if (computes && timing.start_nanos != 0) Add(Activity::kCompute, node, timing);
}

void RunTracer::NodeReturned(const AsyncNode& async) const {
  const Plan::Node& node = async.ready().node();
  const int64_t busy = async.busy_nanos();
  if (async.ready_nanos() == 0) {  // It is older than the recording.
    return Add(busy != 0 ? Activity::kAwaitLock : Activity::kBusy, node, {busy, MonotonicNanos()});
  }
  const bool is_async = node.kind == Plan::Kind::kAsyncKernel || node.kind == Plan::Kind::kRecv;
  if (is_async && async.has_run()) return Add(Activity::kBusy, node, async.timing());
  const int64_t last_attempt = async.timing().start_nanos;
  const int64_t first_attempt = busy != 0 ? busy : last_attempt;
  if (first_attempt - async.ready_nanos() >= kMinThreadWaitNanos) {
    Add(Activity::kAwaitThread, node, {async.ready_nanos(), first_attempt});
  }
  Add(Activity::kAwaitLock, node, {first_attempt, last_attempt});
}

void RunTracer::End() {
  if (const int64_t now = MonotonicNanos(); now - begun_nanos_ >= kMinRunNanos) {
    recording_->Add({Activity::kRun, step_->id, begun_nanos_, now}, function_);
  }
  recording_ = nullptr;
}

void RunTracer::Add(Activity activity, const Plan::Node& node,
                    const RunObserver::Timing& when) const {
  if (when.end_nanos - when.start_nanos < kMinNanos) return;
  recording_->Add({activity, step_->id, when.start_nanos, when.end_nanos, when.thread}, plan_,
                  node);
}

}  // namespace tensord
