#ifndef TENSORD_LIB_GRAPH_IR_ASSIGNED_VALUES_H_
#define TENSORD_LIB_GRAPH_IR_ASSIGNED_VALUES_H_

#include "absl/container/flat_hash_set.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// The nodes whose elements may become a variable's, without a copy.
absl::flat_hash_set<NodeId> FindAssignedValues(const Graph& graph);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_ASSIGNED_VALUES_H_
