#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_CONSTANT_FOLDING_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_CONSTANT_FOLDING_H_

#include <cstdint>

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// The size of the constants that passes make, compare and copy, unless they are told another.
inline constexpr int64_t kSmallConstantBytes = 100 << 10;

// Whether the node is a Const of at most that size, both on the wire and in memory.
bool IsSmallConstant(const Node& node, int64_t max_bytes = kSmallConstantBytes);

// Computes now the nodes that read only constants, where inputs and outputs have at most
// `max_bytes` each. A node whose kernel is missing or fails is left for the step to report. The
// constants wait for all that the node and its inputs waited for, so are dead when it would be.
absl::Status FoldConstants(Graph& graph, int64_t max_bytes, ThreadPool& pool, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_CONSTANT_FOLDING_H_
