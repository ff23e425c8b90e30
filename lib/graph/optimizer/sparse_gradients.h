#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_SPARSE_GRADIENTS_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_SPARSE_GRADIENTS_H_

#include <array>
#include <optional>

#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// sum = UnsortedSegmentSum(rows, unique:1, count), where count = Shape(unique:0)[0].
struct DuplicateSum {
  std::array<NodeId, 4> members() const { return {unique, shape, count, sum}; }

  NodeId unique;
  NodeId shape;
  NodeId count;
  NodeId sum;
};

std::optional<DuplicateSum> MatchDuplicateSum(const Graph& graph, NodeId sum);

// An optimizer adds up the rows of a sparse gradient that have the same index, and does so beside
// the variable. This moves the sum to the task that makes the gradient, so that each row crosses
// the network once, and the parameter server, which all workers share, has less to do.
void SumSparseGradientsAtSource(Graph& graph, const DeviceSet& devices, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_SPARSE_GRADIENTS_H_
