#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_SAFE_LOOKUPS_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_SAFE_LOOKUPS_H_

#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// safe_embedding_lookup_sparse, and so each feature column, wraps its lookup in two dozen small
// nodes that flatten the ids, drop negative ones, clear empty rows and restore the shape. Mostly
// they change nothing. In the default device's task, this replaces them with a few private ops that
// then pass their input on.
void ShortenSafeLookups(Graph& graph, const DeviceSet& devices, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_SAFE_LOOKUPS_H_
