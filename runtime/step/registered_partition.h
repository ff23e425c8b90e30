#ifndef TENSORD_RUNTIME_STEP_REGISTERED_PARTITION_H_
#define TENSORD_RUNTIME_STEP_REGISTERED_PARTITION_H_

#include <memory>
#include <string_view>
#include <vector>

#include "tensord/lib/graph/ir/step_graph.h"
#include "tensord/platform/completion.h"
#include "tensord/runtime/step/cluster_task.h"

namespace tensord {

// One task's partition of a session's graph or of a function. It is registered with that task until
// it is destroyed.
struct RegisteredPartition {
  struct Options {
    std::string_view caller_task;  // The task that starts its steps.
    bool is_partial = false;
    // If not null, it lasts as long as the task's object. Its closing waits for a deregistration,
    // and after that there is none, since the graph goes with its worker session.
    InFlight* work = nullptr;
  };

  // `request` has all but the graph. Its session handle is empty for the legacy session.
  static void Register(std::shared_ptr<const ClusterTask> task, StepGraph::Partition partition,
                       tensorflow::RegisterGraphRequest request, const Options& options,
                       const Cancellation& cancellation,
                       DoneWith<std::shared_ptr<const RegisteredPartition>> done);

  RegisteredPartition() = default;
  RegisteredPartition(const RegisteredPartition&) = delete;
  RegisteredPartition& operator=(const RegisteredPartition&) = delete;
  ~RegisteredPartition();

  std::shared_ptr<const ClusterTask> task;
  InFlight* work = nullptr;
  std::vector<StepGraph::Endpoint> feeds;
  std::vector<StepGraph::Endpoint> fetches;
  tensorflow::RunGraphRequest run_fields;  // What all its RunGraph requests have in common.
};

using RegisteredPartitions = std::vector<std::shared_ptr<const RegisteredPartition>>;

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STEP_REGISTERED_PARTITION_H_
