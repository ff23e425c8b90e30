#include "tensord/lib/graph/optimizer/redefine.h"

#include <utility>

namespace tensord {

absl::Status Redefine(Graph& graph, NodeId id, tensorflow::NodeDef def) {
  Graph scratch(graph.ops(), FunctionLibrary());
  ASSIGN_OR_RETURN(const NodeId checked, scratch.AddUnconnected(std::move(def)));
  graph[id].def = scratch[checked].def;
  graph[id].signature = scratch[checked].signature;
  graph[id].types = scratch[checked].types;
  graph[id].kind = scratch[checked].kind;
  return absl::OkStatus();
}

}  // namespace tensord
