#include "tensord/lib/executor/debug_watcher.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "tensord/lib/executor/debug_dump.h"
#include "tensord/lib/executor/edge_values.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/protobuf/config.pb.h"

namespace tensord {

absl::StatusOr<std::unique_ptr<DebugWatcher>> DebugWatcher::Create(
    const Plan& plan, const tensorflow::DebugOptions& options) {
  std::unique_ptr<DebugWatcher> watcher(new DebugWatcher());
  watcher->watches_.resize(plan.infos.size());
  for (const tensorflow::DebugTensorWatch& request : options.debug_tensor_watch_opts()) {
    absl::Span<const Plan::NodeInfo> nodes = plan.infos;
    if (request.node_name() != "*") {
      const std::optional<NodeId> id = plan.graph->Find(request.node_name());
      nodes = nodes.subspan(id.value_or(0), id ? 1 : 0);
    }
    for (const std::string& url : request.debug_urls()) {
      ASSIGN_OR_RETURN(std::string path, DirectoryOfDebugUrl(url));
      const std::string& directory = *watcher->directories_.insert(std::move(path)).first;
      for (const Plan::NodeInfo& node : nodes) {
        RETURN_IF_ERROR(AtNode(watcher->Add(node, request, directory), node.name));
      }
    }
  }
  return watcher;
}

absl::Status DebugWatcher::Add(const Plan::NodeInfo& node,
                               const tensorflow::DebugTensorWatch& request,
                               const std::string& directory) {
  std::vector<Watch>& watches = watches_[node.id];
  for (int output = 0; output < static_cast<int>(node.types->outputs.size()); ++output) {
    if (request.output_slot() != -1 && request.output_slot() != output) continue;
    for (const std::string& spec : request.debug_ops()) {
      absl::StatusOr<DebugOp> op = DebugOp::Parse(spec, node.types->outputs[output].dtype);
      if (!op.ok() && request.tolerate_debug_op_creation_failures()) continue;
      RETURN_IF_ERROR(op.status());
      const auto is_same = [&](const Watch& other) {
        return other.output == output && other.directory == &directory &&
               other.op.name() == op->name();
      };
      if (std::none_of(watches.begin(), watches.end(), is_same)) {
        watches.push_back({output, *std::move(op), &directory});
      }
    }
  }
  return absl::OkStatus();
}

absl::Status DebugWatcher::NodeFinished(const Plan::NodeInfo& node, const Timing& /*timing*/,
                                        absl::Span<const Tensor> outputs) {
  for (const Watch& watch : watches_[node.id]) {
    if (!outputs[watch.output].has_value()) continue;
    if (const std::optional<Tensor> dump = watch.op.Apply(PeekValue(outputs[watch.output]))) {
      RETURN_IF_ERROR(WriteDebugTensor(
          *watch.directory, {node.device->name, node.name, watch.output, watch.op.name()}, *dump));
    }
  }
  return absl::OkStatus();
}

}  // namespace tensord
