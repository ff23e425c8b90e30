#include "tensord/lib/graph/optimizer/sharded_saves.h"

#include <set>
#include <vector>

namespace tensord {

void AwaitMergeOfParts(Graph& graph, NameSource& names) {
  const NodeId end = graph.size();
  for (NodeId merge = 0; merge < end; ++merge) {
    if (graph[merge].op() != "MergeV2Checkpoints") continue;
    const std::vector<bool> is_before = graph.Ancestors({merge});
    std::set<DeviceId> devices;
    for (NodeId id = 0; id < end; ++id) {
      if (is_before[id] && graph[id].op() == "SaveV2") devices.insert(graph[id].device);
    }
    devices.erase(graph[merge].device);
    for (const DeviceId device : devices) {
      const NodeId wait =
          NodeBuilder(names.Next("await_merge"), "NoOp").After({merge}).On(device).AddTo(graph);
      graph[wait].is_kept = true;
    }
  }
}

}  // namespace tensord
