#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_REDEFINE_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_REDEFINE_H_

#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// Gives a node another op or other types, and keeps its edges.
absl::Status Redefine(Graph& graph, NodeId id, tensorflow::NodeDef def);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_REDEFINE_H_
