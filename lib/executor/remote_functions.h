#ifndef TENSORD_LIB_EXECUTOR_REMOTE_FUNCTIONS_H_
#define TENSORD_LIB_EXECUTOR_REMOTE_FUNCTIONS_H_

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/graph/ir/step_graph.h"
#include "tensord/protobuf/config.pb.h"

namespace tensord {

// A worker session's way to run a function's partitions, here and on other tasks. Thread-safe.
class RemoteFunctions {
 public:
  using Tensors = std::vector<Tensor>;

  // Registered with its task by the first call that has it, and deregistered when destroyed.
  class Partition {
   public:
    virtual ~Partition() = default;
  };

  struct Call {
    std::string_view function;  // Its name, which must last as long as the call.
    // Set if the call is a client's whole step, which the task then lists and counts under this id.
    // A call from within a step runs under a fresh id.
    std::optional<StepId> step;
    Cancellation cancellation;
    std::vector<std::shared_ptr<Partition>> partitions;
    Tensors args;  // The partitions' feeds are positions in these.
    // Runs the calling task's partition, if it has one, and gives the results. Otherwise they are
    // the fetches. Both references last until it calls `done`. A call that is repeated runs it
    // again.
    absl::AnyInvocable<void(Rendezvous&, const Cancellation&, Tensors args, DoneWith<Tensors> done)>
        local;
  };

  virtual ~RemoteFunctions() = default;

  // Fails for a task that is not in the cluster. The result must not outlive this object.
  virtual absl::StatusOr<std::shared_ptr<Partition>> Prepare(
      StepGraph::Partition partition, const tensorflow::GraphOptions& options) = 0;

  // Stops all the partitions when the call is cancelled or one fails, and ends when all have. This
  // object must last until then.
  virtual void Run(Call call, DoneWith<Tensors> done) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_REMOTE_FUNCTIONS_H_
