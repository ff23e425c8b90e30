#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_JOINT_START_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_JOINT_START_H_

#include "absl/types/span.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/optimizer/edge_index.h"

namespace tensord {

// Whether each of `members`, which are nodes of one frame of a partition, may wait for all that any
// of them waits for. That must make no cycle, here or through other tasks, whose partitions are
// unknown. So no _Send may come to depend on a _Recv that it did not depend on before. Looks at a
// bounded number of nodes, and says no if those are not enough.
bool CanStartJointly(const Graph& graph, const EdgeIndex& edges, absl::Span<const NodeId> members);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_JOINT_START_H_
