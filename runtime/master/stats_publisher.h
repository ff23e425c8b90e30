// Hooks through which an embedder profiles steps that no client asked to trace. As in TensorFlow,
// the way in is to override GrpcServer::CreateMaster. They are not part of the stable Server, since
// they hand out partitions, whose form changes with the passes.
#ifndef TENSORD_RUNTIME_MASTER_STATS_PUBLISHER_H_
#define TENSORD_RUNTIME_MASTER_STATS_PUBLISHER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "absl/time/time.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/graph/ir/step_graph.h"
#include "tensord/protobuf/config.pb.h"
#include "tensord/protobuf/step_stats.pb.h"

namespace tensord {

// Is told of one successful step: each op, then each transfer, then the whole.
class ProfileHandler {
 public:
  struct Op {
    std::string_view device;
    std::string_view name;
    std::string_view type;
    std::string_view label;  // "[1.0MB] y = MatMul(x, w"; the size only from 0.1 MB.
    const tensorflow::NodeExecStats& stats;
  };

  virtual ~ProfileHandler() = default;

  // Transfers cost more calls to each task.
  virtual bool WantsTransfers() const { return false; }

  virtual void RecordOp(const Op& op) = 0;
  virtual void RecordTransfer(std::string_view device, const tensorflow::NodeExecStats& stats) = 0;
  virtual void StepDone(absl::Time start, absl::Time end) = 0;
};

// Watches the steps of one client graph. They may run concurrently.
class StatsPublisher {
 public:
  virtual ~StatsPublisher() = default;

  // Called once, before the partitions are registered.
  virtual void PublishGraph(const StepGraph& graph) = 0;
  // Null leaves the step unprofiled. `run_number` counts the graph's steps from 1.
  virtual std::unique_ptr<ProfileHandler> HandlerFor(StepId step, int64_t run_number,
                                                     const tensorflow::RunOptions& options) = 0;
  // Gets the statistics of each step that had a handler.
  virtual void PublishStats(const tensorflow::StepStats& stats) = 0;
};

// May give null.
using StatsPublisherFactory = std::function<std::unique_ptr<StatsPublisher>(const StepSignature&)>;

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_STATS_PUBLISHER_H_
