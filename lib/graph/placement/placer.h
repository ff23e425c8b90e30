#ifndef TENSORD_LIB_GRAPH_PLACEMENT_PLACER_H_
#define TENSORD_LIB_GRAPH_PLACEMENT_PLACER_H_

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// Why inlined nodes have no device. Only a step that needs one of them fails.
using PlacementFailures = absl::flat_hash_map<NodeId, absl::Status>;

// Gives a device to each node that has none (colocation.h has the constraints). Where there is a
// choice, a node without inputs joins its readers, a Shape, Size or Rank joins its input, and any
// other takes DeviceSet::BestMatch. Soft placement, which inlined nodes always get, drops a device
// type or index that does not exist. A failure changes nothing.
absl::StatusOr<PlacementFailures> Place(Graph& graph, const DeviceSet& devices, bool is_soft);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_PLACEMENT_PLACER_H_
