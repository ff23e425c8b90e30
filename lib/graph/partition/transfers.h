#ifndef TENSORD_LIB_GRAPH_PARTITION_TRANSFERS_H_
#define TENSORD_LIB_GRAPH_PARTITION_TRANSFERS_H_

#include <vector>

#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

struct Transfer {
  NodeId send;
  NodeId recv;
};

// Replaces each edge between two devices with a _Send and a _Recv, and adds control loops. A tensor
// goes to a device once. All the control edges from one device to one node go as one empty tensor.
// With `truncate_floats`, float goes between tasks as bfloat16.
absl::StatusOr<std::vector<Transfer>> AddTransfers(Graph& graph, const DeviceSet& devices,
                                                   bool truncate_floats, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_PARTITION_TRANSFERS_H_
