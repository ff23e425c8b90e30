#ifndef TENSORD_LIB_EXECUTOR_STEP_RECORDER_H_
#define TENSORD_LIB_EXECUTOR_STEP_RECORDER_H_

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/executor/run_observer.h"
#include "tensord/protobuf/step_stats.pb.h"

namespace tensord {

// Adds each node of a run to a step's statistics, from which TensorFlow's timeline makes a trace.
// Sends and receives are left out: the RPC log has the transfers.
class TimelineRecorder final : public RunObserver {
 public:
  TimelineRecorder(const Plan& plan, tensorflow::StepStats& stats);

  absl::Status NodeFinished(const Plan::NodeInfo& node, const Timing& timing,
                            absl::Span<const Tensor> outputs) override;

 private:
  const Graph& graph_;
  tensorflow::StepStats& stats_;
  absl::flat_hash_map<const Device*, tensorflow::DeviceStepStats*> devices_;
  const int64_t epoch_nanos_;  // Turns the monotonic clock into Unix time.
  size_t recorded_bytes_ = 0;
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
