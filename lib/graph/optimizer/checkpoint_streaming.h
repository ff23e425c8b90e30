#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_CHECKPOINT_STREAMING_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_CHECKPOINT_STREAMING_H_

#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// Lets the saves and restores of a partition reach the variables themselves, so that they need no
// second copy of a table. It changes only when a read or an assignment happens, and only within
// what the edges allow. The result has private ops, so it is not for a stock task.
//
// - A ReadVariableOp that serves only a SaveV2 becomes a _LendVariableOp, which gives a reference.
// - A RestoreV2 whose outputs are only assigned becomes a _RestoreOver, which is told the
// variables.
absl::Status StreamCheckpoints(Graph& graph);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_CHECKPOINT_STREAMING_H_
