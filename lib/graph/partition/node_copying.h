#ifndef TENSORD_LIB_GRAPH_PARTITION_NODE_COPYING_H_
#define TENSORD_LIB_GRAPH_PARTITION_NODE_COPYING_H_

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

struct NodeCopyingOptions {
  bool copy_args = false;  // A feed can enter a step on any device; a function's argument cannot.
  bool copy_constants = true;
};

// Prepares a placed graph for partitioning, and drops the nodes that no kept one needs.
//
// A node that reads an _Arg, a small Const, an Enter or a NextIteration on another device gets a
// copy on its own. So feeds and constants cost no transfer, and a loop's invariants cross once.
// So does one that reads a reshaped tensor whose original crosses to its device anyway.
// A reference is read on its own device, after all that its remote reader waits for.
void CopyNodesToReaders(Graph& graph, const NodeCopyingOptions& options, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_PARTITION_NODE_COPYING_H_
