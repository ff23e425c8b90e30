// Recognizes how embedding_lookup prepares its ids.
#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_SHARDED_IDS_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_SHARDED_IDS_H_

#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// Whether `length` is [Size(tensor)].
bool IsLengthOf(const Graph& graph, Output length, Output tensor);

// The input of a Reshape to [-1], or else the tensor itself.
Output Unflattened(const Graph& graph, Output tensor);

// Whether the tensor is a vector of integers that all differ: those of a Unique, or one shard's
// share of them under either partition strategy.
bool AreDistinct(const Graph& graph, Output ids);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_SHARDED_IDS_H_
