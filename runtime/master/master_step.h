#ifndef TENSORD_RUNTIME_MASTER_MASTER_STEP_H_
#define TENSORD_RUNTIME_MASTER_MASTER_STEP_H_

#include <memory>
#include <vector>

#include "tensord/runtime/core/master_interface.h"
#include "tensord/runtime/master/client_graph.h"

namespace tensord {

// Runs one whole step of a client graph on all its tasks. There is a tensor for each of the feeds
// and fetches of the graph's signature. `options` must last until `done` is called.
void RunMasterStep(std::shared_ptr<const ClientGraph> graph, const ScopedCall& call,
                   const tensorflow::RunOptions& options, std::vector<Tensor> feeds,
                   DoneWith<StepOutputs> done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_MASTER_STEP_H_
