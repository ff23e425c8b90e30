#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_CONTROL_PRUNING_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_CONTROL_PRUNING_H_

#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// Orders the nodes of a placed graph as before with fewer control edges, since one that crosses
// tasks costs a transfer. Drops those that repeat, that a data edge implies, or that wait for what
// is there from the start, as each _Arg is if `args_are_ready`. Bypasses a NoOp where that adds no
// edge, and moves one to the device of its inputs.
absl::Status PruneControlEdges(Graph& graph, bool args_are_ready);

// A step or a function call ends only when all its partitions have. So the NoOp and Identity nodes
// that lead to nothing but its results need no control edges from other devices: the nodes that
// they waited for there are kept instead. This spares a training step its last transfer from each
// ps. Not for partial runs.
absl::Status DropFinalRemoteWaits(Graph& graph);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_CONTROL_PRUNING_H_
