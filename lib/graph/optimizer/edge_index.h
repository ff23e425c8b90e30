#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_EDGE_INDEX_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_EDGE_INDEX_H_

#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// The edges that leave each node of a graph. It stays true while the graph changes through it, and
// otherwise has them as they were.
class EdgeIndex {
 public:
  // An input of `node`.
  struct Reader {
    NodeId node;
    int slot;
    int output = 0;  // Which of its source's it reads.
  };

  // `graph` outlives it.
  explicit EdgeIndex(Graph& graph);

  // Of any of the node's outputs.
  absl::Span<const Reader> readers(NodeId id) const { return readers_[id]; }
  // A node is listed once for each edge.
  NodeIds ReadersOf(Output output) const;
  // Those with a control edge from it.
  absl::Span<const NodeId> waiters(NodeId id) const { return waiters_[id]; }
  std::optional<Reader> SoleReader(NodeId id) const;

  // Takes in the nodes that have been added to the graph.
  void NoteNewNodes();
  void SetInput(Reader reader, Output input);
  void AddControl(NodeId waiter, NodeId control);
  void ReplaceControl(NodeId waiter, NodeId control, NodeId replacement);

 private:
  Graph& graph_;
  std::vector<absl::InlinedVector<Reader, 2>> readers_;
  std::vector<NodeIds> waiters_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_EDGE_INDEX_H_
