// The passes that a session's step and a function both go through.
#ifndef TENSORD_LIB_GRAPH_GRAPH_PASSES_H_
#define TENSORD_LIB_GRAPH_GRAPH_PASSES_H_

#include <optional>

#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/node_builder.h"
#include "tensord/lib/graph/optimizer/collective_order.h"
#include "tensord/lib/graph/optimizer/optimizer.h"
#include "tensord/lib/graph/partition/partitioner.h"
#include "tensord/protobuf/config.pb.h"

namespace tensord {

struct PassOptions {
  // What the config's optimizer switches allow. Constants are folded on `pool`, unless it is null.
  static PassOptions FromOptimizerSwitches(const tensorflow::ConfigProto& config, ThreadPool* pool);

  OptimizerOptions optimizer;
  // Changes what the nodes of an embedding lookup compute, though not its result.
  bool rewrite_lookups = true;
  std::optional<CollectiveOrder> collective_order;
  PartitionOptions partition;
};

// Runs every pass that comes between placement and PartitionByDevice. Whoever runs the result must
// wait for all of its partitions.
absl::Status OptimizePlacedGraph(Graph& graph, const DeviceSet& devices, const PassOptions& options,
                                 NameSource& names);

// Whether the rewriter that `toggle` switches may run.
bool IsOn(const tensorflow::RewriterConfig& rewrites, tensorflow::RewriterConfig::Toggle toggle);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_GRAPH_PASSES_H_
