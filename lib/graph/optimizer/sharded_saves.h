#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_SHARDED_SAVES_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_SHARDED_SAVES_H_

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// Keeps each device that writes a part of a sharded save in the step until the parts are merged.
// A task whose partition had ended would not hear of a failure, and its part would stay for ever.
void AwaitMergeOfParts(Graph& graph, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_SHARDED_SAVES_H_
