#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_REDUNDANT_NODES_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_REDUNDANT_NODES_H_

#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// These make readers bypass the nodes of a placed graph whose values another node has already.
// Graph::RemoveUnused then drops them.

// Spares an Identity that reads a reference, marks a branch or an iteration, has control inputs, or
// relays a tensor by way of a third device.
absl::Status BypassIdentities(Graph& graph);

// Of the pure nodes with the same op, attrs, inputs and device, one serves for all. But each
// variable keeps the fill that initializes it: the first step would have to copy a shared one.
absl::Status BypassCommonSubexpressions(Graph& graph);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_REDUNDANT_NODES_H_
