#include "tensord/runtime/worker/older_peers.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "tensord/lib/graph/ir/older_graphs.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"
#include "tensord/platform/completion.h"
#include "tensord/runtime/core/eager_peer.h"

namespace tensord {
namespace {

using tensorflow::NodeDef;

bool HasLoop(const tensorflow::GraphDef& graph) {
  return absl::c_any_of(graph.node(), [](const NodeDef& node) {
    return node.op() == "Enter" || node.op() == "RefEnter";
  });
}

std::map<std::string, std::vector<NodeDef*>> TransfersByPeer(tensorflow::GraphDef& graph) {
  std::map<std::string, std::vector<NodeDef*>> transfers;
  for (NodeDef& node : *graph.mutable_node()) {
    if (!IsRecv(node) && !IsSend(node)) continue;
    const Edge edge = EdgeOf(node);
    if (edge.send_task() == edge.recv_task()) continue;
    const std::string& other_end = IsRecv(node) ? edge.send_device() : edge.recv_device();
    transfers[std::string(TaskOfDevice(other_end))].push_back(&node);
  }
  return transfers;
}

}  // namespace

void MarkTransfersWithOlderPeers(tensorflow::GraphDef& partition, WorkerCache& workers,
                                 const Cancellation& cancellation, Done done) {
  if (!MayBeOfOlderCluster(partition.versions()) || !HasLoop(partition)) {
    return done(absl::OkStatus());
  }
  std::map<std::string, std::vector<NodeDef*>> transfers = TransfersByPeer(partition);
  auto next = transfers.begin();
  const auto ask = [&](size_t /*index*/, Done answered) {
    auto& [task, nodes] = *next++;
    const auto worker = workers.Find(task);
    // The step will report a task that is not in the cluster.
    if (!worker.ok() || (*worker)->eager() == nullptr) return answered(absl::OkStatus());
    // TensorFlow got these and today's numbering between the same two releases.
    (*worker)->eager()->HasComponentFunctions(
        CallOptions(cancellation), [nodes = std::move(nodes), answered = std::move(answered)](
                                       const absl::StatusOr<bool>& is_recent) mutable {
          if (is_recent.ok() && !*is_recent) {
            for (NodeDef* node : nodes) (*node->mutable_attr())[kNamedFramesAttr].set_b(true);
          }
          answered(is_recent.status());
        });
  };
  ForEachAsync(transfers.size(), ask, std::move(done));
}

}  // namespace tensord
