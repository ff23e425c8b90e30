#include "tensord/lib/graph/partition/partitioner.h"

#include <algorithm>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/graph/ir/graph_export.h"
#include "tensord/lib/graph/ir/older_graphs.h"
#include "tensord/lib/graph/partition/recv_scheduling.h"
#include "tensord/lib/graph/partition/transfers.h"

namespace tensord {
namespace {

// TensorFlow 1 adds no defaults to a partition, and refuses an attr that it does not know. So it
// gets exactly those that the client gave.
void RestoreDefaultAttrs(const Node& node, tensorflow::NodeDef& exported) {
  for (const tensorflow::OpDef::AttrDef& attr : node.signature->attr()) {
    const auto given = node.def->attr().find(attr.name());
    if (given == node.def->attr().end()) continue;
    exported.mutable_attr()->try_emplace(attr.name(), given->second);
  }
}

}  // namespace

absl::Status PartitionByDevice(Graph& graph, const DeviceSet& devices,
                               const PartitionOptions& options, NameSource& names) {
  CopyNodesToReaders(graph, options.copying, names);
  ASSIGN_OR_RETURN(const std::vector<Transfer> transfers,
                   AddTransfers(graph, devices, options.truncate_floats, names));
  return options.schedule_receives ? ScheduleReceives(graph, transfers, names) : absl::OkStatus();
}

std::vector<TaskGraph> SplitByTask(const Graph& graph, const DeviceSet& devices,
                                   const tensorflow::VersionDef& versions) {
  std::vector<TaskGraph> parts;
  absl::flat_hash_map<std::string_view, size_t> part_of_task;
  std::vector<size_t> part_of_device;
  for (DeviceId id = 0; id < devices.size(); ++id) {
    const auto [part, is_new] = part_of_task.try_emplace(devices.task(id), parts.size());
    if (is_new) parts.emplace_back().task = devices.task(id);
    part_of_device.push_back(part->second);
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    parts[part_of_device[graph[id].device]].nodes.push_back(id);
  }
  parts.erase(std::remove_if(parts.begin(), parts.end(),
                             [](const TaskGraph& part) { return part.nodes.empty(); }),
              parts.end());
  for (TaskGraph& part : parts) {
    part.graph = ExportNodes(graph, part.nodes);
    *part.graph.mutable_versions() = versions;
    for (int i = 0; i < part.graph.node_size(); ++i) {
      const Node& node = graph[part.nodes[i]];
      part.graph.mutable_node(i)->set_device(devices[node.device].name);
      if (MayBeOfOlderCluster(versions)) RestoreDefaultAttrs(node, *part.graph.mutable_node(i));
    }
  }
  return parts;
}

}  // namespace tensord
