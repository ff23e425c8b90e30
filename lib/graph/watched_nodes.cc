#include "tensord/lib/graph/watched_nodes.h"

#include <optional>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/lib/graph/functions/call_site.h"

namespace tensord {
namespace {

// A name that two branches share has no node.
using InlinedNodes = absl::flat_hash_map<std::string, std::optional<NodeId>>;

InlinedNodes IndexInlinedNodes(const Graph& graph) {
  InlinedNodes nodes;
  for (NodeId id = 0; id < graph.size(); ++id) {
    // Only a Merge may read a NextIteration.
    if (!graph[id].is_inlined || graph[id].kind == OpKind::kNextIteration) continue;
    const auto [entry, is_new] = nodes.try_emplace(NameAsWritten(graph[id]), id);
    if (!is_new) entry->second.reset();
  }
  nodes.erase("");
  return nodes;
}

Outputs OutputsOf(const Graph& graph, NodeId id) {
  Outputs outputs;
  while (const auto output = graph.Resolve({id, static_cast<int>(outputs.size())})) {
    outputs.push_back(*output);
  }
  return outputs;
}

}  // namespace

std::vector<WatchedNode> FindWatchedNodes(const Graph& graph,
                                          const std::vector<std::string>& names) {
  std::vector<WatchedNode> found;
  std::optional<InlinedNodes> inlined;
  for (const std::string& name : std::set<std::string>(names.begin(), names.end())) {
    if (name == "*") continue;  // Whatever nodes there will be.
    std::optional<NodeId> id = graph.Find(name);
    if (id && !graph[*id].types.outputs.empty()) {
      found.push_back({name, *id, {}});
      continue;
    }
    if (!id) {
      if (!inlined) inlined = IndexInlinedNodes(graph);
      id = (*inlined)[name];
    }
    if (id) {
      found.push_back({name, *id, OutputsOf(graph, *id)});
    } else {
      LOG(WARNING) << "Nothing will be dumped for the debug watch of '" << absl::CEscape(name)
                   << "': it names no single node of the graph or of an inlined function";
    }
  }
  return found;
}

}  // namespace tensord
