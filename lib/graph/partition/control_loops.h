#ifndef TENSORD_LIB_GRAPH_PARTITION_CONTROL_LOOPS_H_
#define TENSORD_LIB_GRAPH_PARTITION_CONTROL_LOOPS_H_

#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/graph/ir/frames.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// By frame and device, a Merge that fires once in each iteration.
using ControlLoops = absl::flat_hash_map<std::pair<FrameId, DeviceId>, NodeId>;

// A _Recv has no input to tell it which iterations there are. So each device of a loop that spans
// several gets a small loop of its own, which follows the LoopCond. Extends `frames` to its nodes.
absl::StatusOr<ControlLoops> AddControlLoops(Graph& graph, Frames& frames, NameSource& names);

// A float Const without elements: what a control edge sends, and what a control loop carries.
NodeBuilder EmptyConstant(std::string name);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_PARTITION_CONTROL_LOOPS_H_
