#ifndef TENSORD_LIB_GRAPH_PLACEMENT_COLOCATION_H_
#define TENSORD_LIB_GRAPH_PLACEMENT_COLOCATION_H_

#include <deque>
#include <vector>

#include "tensord/lib/graph/ir/device_name.h"
#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// The sets of nodes that must share a device: those that name each other in `_class`, and those
// that a reference or a resource links.
struct Colocation {
  struct Group {
    int wanted = 0;           // A position in `constraints`.
    bool is_inlined = false;  // All its nodes are.
  };

  // A node that has a device pins its group there. Where a resource's device and that of its user
  // differ, the resource's wins. Other conflicts are errors, unless `is_soft` or a node is inlined:
  // then the two groups stay apart.
  static absl::StatusOr<Colocation> Find(const Graph& graph, const DeviceSet& devices,
                                         bool is_soft);

  std::deque<DeviceName> constraints;  // Distinct.
  std::vector<Group> groups;
  std::vector<int> group_of;  // By node.
};

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_PLACEMENT_COLOCATION_H_
