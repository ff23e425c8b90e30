// What the passes that match and replace groups of nodes share.
#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_REWIRING_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_REWIRING_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// The node that makes the tensor, if it has this op and the tensor is its first output.
const Node* MadeBy(const Graph& graph, Output output, std::string_view op);

// The elements of a constant of at most kMaxRank int32 or int64. Nothing for any other tensor.
std::optional<std::vector<int64_t>> ConstantIntegers(const Graph& graph, Output output);
bool IsConstant(const Graph& graph, Output output, absl::Span<const int64_t> values);

// Whether the node gathers whole rows of its first input, by its second.
bool IsRowGather(const Graph& graph, const Node& node);

// The shape that the variable behind a gather's first input was declared with. It may have been
// assigned another, so this is only a hint.
PartialShape DeclaredShape(const Graph& graph, Output table);

// Puts the last node of the graph in the place of `id`, under that node's name. Its readers and
// waiters stay, so the two must have the same outputs.
void ReplaceWithLast(Graph& graph, NodeId id);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_REWIRING_H_
