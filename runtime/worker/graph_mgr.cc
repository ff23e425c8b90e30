#include "tensord/runtime/worker/graph_mgr.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

absl::flat_hash_map<EdgeId, std::string> FeedsOf(const tensorflow::GraphDef& graph) {
  absl::flat_hash_map<EdgeId, std::string> feeds;
  for (const tensorflow::NodeDef& node : graph.node()) {
    if (!IsRecv(node) || !IsClientTerminated(node)) continue;
    const Edge edge = EdgeOf(node);
    feeds.emplace(edge.id(), edge.tensor_name());
  }
  return feeds;
}

bool Restores(const tensorflow::NodeDef& node) {
  if (!IsRecv(node)) return absl::StartsWith(node.op(), "Restore");
  return absl::StrContains(EdgeOf(node).tensor_name(), "RestoreV2");
}

absl::Status UnknownGraph(const std::string& handle) {
  return Aborted("Graph handle is not found: ", handle, ". Possibly this worker just restarted.");
}

}  // namespace

absl::StatusOr<std::string> GraphMgr::Register(std::shared_ptr<const ExecutorEnv> env,
                                               tensorflow::RegisterGraphRequest request,
                                               std::string handle) {
  auto graph = std::make_shared<RegisteredGraph>();
  graph->feeds = FeedsOf(request.graph_def());
  graph->restores = absl::c_any_of(request.graph_def().node(), Restores);
  graph->caller = request.tensord_caller_incarnation();
  if (request.collective_graph_key() != 0) graph->id_sharing = steps_.ExpectSharedIds();
  // Random, so that a handle from before a restart names no graph of the legacy session.
  if (handle.empty()) handle = absl::StrCat(absl::Hex(RandomId(), absl::kZeroPad16));
  Executor::Options options;
  options.name = handle;
  // A function's partition has no session's config, but only the switches of its optimizer.
  if (!request.has_config_proto()) {
    *request.mutable_config_proto()->mutable_graph_options() = request.graph_options();
  }
  options.config = &request.config_proto();
  options.debug_options = &request.debug_options();
  ASSIGN_OR_RETURN(
      graph->executor,
      Executor::Create(std::move(env), std::move(*request.mutable_graph_def()), options));
  MutexLock lock(mu_);
  graphs_.emplace(handle, std::move(graph));
  return handle;
}

absl::StatusOr<std::shared_ptr<const RegisteredGraph>> GraphMgr::Find(
    const std::string& handle) const {
  MutexLock lock(mu_);
  const auto found = graphs_.find(handle);
  if (found == graphs_.end()) return UnknownGraph(handle);
  return found->second;
}

absl::Status GraphMgr::Deregister(const std::string& handle) {
  Graphs::node_type removed;  // Destroyed after the lock is released.
  MutexLock lock(mu_);
  removed = graphs_.extract(handle);
  return removed ? absl::OkStatus() : UnknownGraph(handle);
}

void GraphMgr::DeregisterAll() {
  Graphs removed;  // Destroyed after the lock is released.
  MutexLock lock(mu_);
  removed.swap(graphs_);
}

std::vector<std::string> GraphMgr::CalledBy(const absl::flat_hash_set<Incarnation>& callers) const {
  std::vector<std::string> handles;
  MutexLock lock(mu_);
  for (const auto& [handle, graph] : graphs_) {
    if (graph->caller != 0 && callers.contains(graph->caller)) handles.push_back(handle);
  }
  return handles;
}

}  // namespace tensord
