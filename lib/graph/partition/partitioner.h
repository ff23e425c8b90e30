#ifndef TENSORD_LIB_GRAPH_PARTITION_PARTITIONER_H_
#define TENSORD_LIB_GRAPH_PARTITION_PARTITIONER_H_

#include <string>
#include <vector>

#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"
#include "tensord/lib/graph/partition/node_copying.h"

namespace tensord {

struct PartitionOptions {
  NodeCopyingOptions copying;
  bool truncate_floats = false;    // GraphOptions.enable_bfloat16_sendrecv
  bool schedule_receives = false;  // GraphOptions.enable_recv_scheduling
};

// Rewrites a placed graph so that no edge joins two devices.
absl::Status PartitionByDevice(Graph& graph, const DeviceSet& devices,
                               const PartitionOptions& options, NameSource& names);

struct TaskGraph {
  std::string task;
  std::vector<NodeId> nodes;
  tensorflow::GraphDef graph;
};

// The parts of a graph that has been partitioned by device, for each task that has any, the default
// device's first.
std::vector<TaskGraph> SplitByTask(const Graph& graph, const DeviceSet& devices,
                                   const tensorflow::VersionDef& versions);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_PARTITION_PARTITIONER_H_
