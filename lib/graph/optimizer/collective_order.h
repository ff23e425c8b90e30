#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_COLLECTIVE_ORDER_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_COLLECTIVE_ORDER_H_

#include <cstdint>

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// Equal for the graphs of all the tasks that take part in the same collectives, those in functions
// included. Zero for a graph without any.
int64_t CollectiveGraphKey(const Graph& graph);

enum class CollectiveOrder {
  kControlEdges,
  kAttrs,  // `wait_for` names the instance to wait for.
};

// Makes the CollectiveReduce nodes of each device run one at a time: the highest instance key
// first, as in stock, unless data flows the other way. Leaves out those in branches and loops.
absl::Status OrderCollectives(Graph& graph, CollectiveOrder order, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_COLLECTIVE_ORDER_H_
