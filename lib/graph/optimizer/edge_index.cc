#include "tensord/lib/graph/optimizer/edge_index.h"

#include "absl/algorithm/container.h"

namespace tensord {

EdgeIndex::EdgeIndex(Graph& graph) : graph_(graph) { NoteNewNodes(); }

NodeIds EdgeIndex::ReadersOf(Output output) const {
  NodeIds nodes;
  for (const Reader reader : readers_[output.node]) {
    if (reader.output == output.index) nodes.push_back(reader.node);
  }
  return nodes;
}

std::optional<EdgeIndex::Reader> EdgeIndex::SoleReader(NodeId id) const {
  return readers_[id].size() == 1 ? std::optional(readers_[id].front()) : std::nullopt;
}

void EdgeIndex::NoteNewNodes() {
  const auto first = static_cast<NodeId>(readers_.size());
  readers_.resize(graph_.size());
  waiters_.resize(graph_.size());
  for (NodeId id = first; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    for (int slot = 0; slot < node.inputs.size(); ++slot) {
      readers_[node.inputs[slot].node].push_back({id, slot, node.inputs[slot].index});
    }
    for (const NodeId control : node.controls) waiters_[control].push_back(id);
  }
}

void EdgeIndex::SetInput(Reader reader, Output input) {
  Output& edge = graph_[reader.node].inputs[reader.slot];
  auto& old = readers_[edge.node];
  old.erase(absl::c_find_if(
      old, [&](Reader other) { return other.node == reader.node && other.slot == reader.slot; }));
  edge = input;
  readers_[input.node].push_back({reader.node, reader.slot, input.index});
}

void EdgeIndex::AddControl(NodeId waiter, NodeId control) {
  graph_[waiter].controls.push_back(control);
  waiters_[control].push_back(waiter);
}

void EdgeIndex::ReplaceControl(NodeId waiter, NodeId control, NodeId replacement) {
  *absl::c_find(graph_[waiter].controls, control) = replacement;
  waiters_[control].erase(absl::c_find(waiters_[control], waiter));
  waiters_[replacement].push_back(waiter);
}

}  // namespace tensord
