#ifndef TENSORD_LIB_EXECUTOR_STEP_RECORDER_H_
#define TENSORD_LIB_EXECUTOR_STEP_RECORDER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/executor/run_observer.h"
#include "tensord/platform/mutex.h"
#include "tensord/protobuf/step_stats.pb.h"

namespace tensord {

// A step's statistics, from which TensorFlow's timeline makes a trace. The runs of its graph and of
// the functions that it calls all add to it. Thread-safe.
class Timeline {
 public:
  // `stats` must last until Close.
  explicit Timeline(tensorflow::StepStats& stats);

  // Turns a time of MonotonicNanos into Unix time.
  int64_t UnixNanos(int64_t monotonic) const { return epoch_nanos_ + monotonic; }

  // False once it is closed or full. `Add` then does nothing.
  bool is_open() const;
  void Add(const Device& device, tensorflow::NodeExecStats node);
  void Close();

 private:
  const int64_t epoch_nanos_;
  mutable Mutex mu_;
  tensorflow::StepStats* stats_ ABSL_GUARDED_BY(mu_);
  absl::flat_hash_map<const Device*, tensorflow::DeviceStepStats*> devices_ ABSL_GUARDED_BY(mu_);
  size_t recorded_bytes_ ABSL_GUARDED_BY(mu_) = 0;
};

// Adds each node of a run to a timeline. Sends and receives are left out: the RPC log has the
// transfers.
class TimelineRecorder final : public RunObserver {
 public:
  TimelineRecorder(const Plan& plan, std::shared_ptr<Timeline> timeline)
      : graph_(*plan.graph), timeline_(std::move(timeline)) {}

  absl::Status NodeFinished(const Plan::NodeInfo& node, const Timing& timing,
                            absl::Span<const Tensor> outputs) override;

 private:
  const Graph& graph_;
  const std::shared_ptr<Timeline> timeline_;
};

// Adds a plan's nodes to a cost graph, each with the longest time and the largest outputs that it
// has in one run.
class CostRecorder final : public RunObserver {
 public:
  CostRecorder(const Plan& plan, tensorflow::CostGraphDef& costs);

  absl::Status NodeFinished(const Plan::NodeInfo& node, const Timing& timing,
                            absl::Span<const Tensor> outputs) override;

 private:
  tensorflow::CostGraphDef& costs_;
  const int first_id_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_STEP_RECORDER_H_
