#include "tensord/runtime/rendezvous/offered_edges.h"

#include "tensord/lib/graph/ir/transfer_nodes.h"

namespace tensord {

// A receive with no control input is in no loop, and runs as soon as its step begins.
std::vector<EdgeId> EdgesAlwaysReceivedFrom(std::string_view task,
                                            const tensorflow::GraphDef& partition) {
  std::vector<EdgeId> edges;
  for (const tensorflow::NodeDef& node : partition.node()) {
    if (!IsRecv(node) || !node.input().empty() || IsClientTerminated(node)) continue;
    const Edge edge = EdgeOf(node);
    if (TaskOfDevice(edge.send_device()) == task) edges.push_back(edge.id());
  }
  return edges;
}

}  // namespace tensord
