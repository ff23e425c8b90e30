#ifndef TENSORD_LIB_GRAPH_WATCHED_NODES_H_
#define TENSORD_LIB_GRAPH_WATCHED_NODES_H_

#include <string>
#include <vector>

#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// What a name in a debug watch stands for, once functions have been inlined.
struct WatchedNode {
  std::string name;
  NodeId id = 0;
  // Empty if the node still has that name and its outputs. Otherwise it is an inlined call or is
  // inside one, and a node of that name must be added to read these.
  Outputs stand_ins;
};

// A node of an inlined function is called "call/inner". Logs the names that it cannot find.
std::vector<WatchedNode> FindWatchedNodes(const Graph& graph,
                                          const std::vector<std::string>& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_WATCHED_NODES_H_
