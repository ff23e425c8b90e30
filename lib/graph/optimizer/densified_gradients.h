#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_DENSIFIED_GRADIENTS_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_DENSIFIED_GRADIENTS_H_

#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// A program may make a sparse gradient dense on the worker, as Keras 3 does to clip it by the
// global norm, and then send a tensor as large as the table. Where that goes on to a dense update
// on another task, this sends the sums of the distinct rows instead, and has that task make them
// dense and scale them. The values are the same, bit for bit.
absl::Status DensifyAtVariables(Graph& graph, const DeviceSet& devices, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_DENSIFIED_GRADIENTS_H_
