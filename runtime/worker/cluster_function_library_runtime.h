#ifndef TENSORD_RUNTIME_WORKER_CLUSTER_FUNCTION_LIBRARY_RUNTIME_H_
#define TENSORD_RUNTIME_WORKER_CLUSTER_FUNCTION_LIBRARY_RUNTIME_H_

#include <memory>
#include <string>
#include <utility>

#include "tensord/lib/executor/remote_functions.h"
#include "tensord/runtime/core/task_env.h"
#include "tensord/runtime/rendezvous/remote_rendezvous.h"

namespace tensord {

// Runs functions that span tasks, for one worker session. The calling task acts as their master: it
// registers their partitions in the same session on the other tasks, and each call is a step.
class ClusterFunctionLibraryRuntime final : public RemoteFunctions {
 public:
  // `session_handle` is empty for the legacy session. `caller` is one of its devices.
  ClusterFunctionLibraryRuntime(const TaskEnv& env, std::string session_handle, Incarnation caller,
                                RemoteRendezvous::Network network)
      : env_(env),
        session_handle_(std::move(session_handle)),
        caller_(caller),
        network_(std::move(network)) {}

  absl::StatusOr<std::shared_ptr<Partition>> Prepare(
      StepGraph::Partition partition, const tensorflow::GraphOptions& options) override;
  void Run(Call call, DoneWith<Tensors> done) override;

 private:
  class FunctionStep;

  const TaskEnv env_;
  const std::string session_handle_;
  const Incarnation caller_;
  const RemoteRendezvous::Network network_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_CLUSTER_FUNCTION_LIBRARY_RUNTIME_H_
