#ifndef TENSORD_LIB_GRAPH_IR_GRAPH_EXPORT_H_
#define TENSORD_LIB_GRAPH_IR_GRAPH_EXPORT_H_

#include "absl/types/span.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// The given nodes, in that order, and the functions that they call. Each has the device of its
// NodeDef. Attrs that have their default are left out, so that older workers accept the graph, as
// are the hints that only placement and shape inference read.
tensorflow::GraphDef ExportNodes(const Graph& graph, absl::Span<const NodeId> nodes);
tensorflow::GraphDef ExportGraph(const Graph& graph);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_GRAPH_EXPORT_H_
