#ifndef TENSORD_LIB_GRAPH_PRUNING_H_
#define TENSORD_LIB_GRAPH_PRUNING_H_

#include <string>
#include <vector>

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"
#include "tensord/lib/graph/ir/step_graph.h"
#include "tensord/lib/graph/placement/placer.h"

namespace tensord {

// What one step needs of a session's graph.
struct PrunedGraph {
  // Checks the signature, with the errors that a client expects. `whole` is placed, but for the
  // nodes in `failures`.
  static absl::StatusOr<PrunedGraph> Prune(const Graph& whole, const PlacementFailures& failures,
                                           const StepSignature& signature, NameSource& names);

  // A feed is an _Arg and a fetch a _Retval, whose `index` is a position in the signature. Those
  // that are fetched, targeted or watched are kept.
  Graph graph;
  // Has no partitions yet.
  StepGraph step;
};

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_PRUNING_H_
