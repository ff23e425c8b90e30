#ifndef TENSORD_LIB_GRAPH_STEP_BUILDER_H_
#define TENSORD_LIB_GRAPH_STEP_BUILDER_H_

#include "tensord/lib/graph/graph_passes.h"
#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/node_builder.h"
#include "tensord/lib/graph/ir/step_graph.h"
#include "tensord/lib/graph/pruning.h"

namespace tensord {

struct StepOptions {
  PassOptions passes;
  tensorflow::VersionDef versions;
};

// Optimizes and partitions a pruned graph. A feed enters on each device that reads it, and a fetch
// leaves from the device that makes it, so that neither takes a detour through the master's task.
absl::StatusOr<StepGraph> FinishStep(PrunedGraph pruned, const StepSignature& signature,
                                     const DeviceSet& devices, StepOptions options,
                                     NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_STEP_BUILDER_H_
