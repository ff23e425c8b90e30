#ifndef TENSORD_LIB_EXECUTOR_RUN_TRACER_H_
#define TENSORD_LIB_EXECUTOR_RUN_TRACER_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "tensord/lib/executor/async_node.h"
#include "tensord/lib/executor/trace_recording.h"
#include "tensord/platform/monotonic_clock.h"

namespace tensord {

// Tells the task's TraceRecording, while it has one, what a run does. For the run's owner.
class RunTracer {
 public:
  // The arguments outlive this. `function` is empty for a partition.
  RunTracer(const Plan& plan, std::string_view function) : plan_(plan), function_(function) {}

  // `step` must last until End.
  void Begin(const StepContext& step) {
    step_ = &step;
    begun_nanos_ = TraceRecording::IsAnyOn() ? MonotonicNanos() : 0;
  }
  // Joins a recording that has begun, or leaves one that has ended. Returns `is_on`.
  bool Update() { return (is_on() || TraceRecording::IsAnyOn()) && UpdateSlowly(); }
  bool is_on() const { return recording_ != nullptr; }

  // The rest need `is_on`.
  void NodeFinished(const Plan::Node& node, const RunObserver::Timing& timing) const;
  // Adds what the node waited for.
  void NodeReturned(const AsyncNode& async) const;
  void End();

 private:
  bool UpdateSlowly();
  void Add(Trace::Activity activity, const Plan::Node& node, const RunObserver::Timing& when) const;

  const Plan& plan_;
  const std::string_view function_;
  const StepContext* step_ = nullptr;
  int64_t begun_nanos_ = 0;  // Zero if that was before any recording.
  std::shared_ptr<TraceRecording> recording_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_RUN_TRACER_H_
