#ifndef TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_BODY_H_
#define TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_BODY_H_

#include <vector>

#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// A function as a graph, for one choice of its attrs. No node is pruned or placed.
struct FunctionBody {
  // `function` is a name in `library`, with values for its attrs. An unknown name is NOT_FOUND.
  static absl::StatusOr<FunctionBody> Instantiate(const tensorflow::NameAttrList& function,
                                                  const FunctionLibrary& library,
                                                  const OpRegistry& ops);

  // The nodes that a call must run besides its results: the control outputs and each stateful node.
  std::vector<NodeId> SideEffects() const;
  // The position of the argument that a result merely passes on, or -1.
  int ArgumentReturnedAs(int result) const;

  Graph graph;
  std::vector<NodeId> args;     // The _Arg nodes, by `index`. They are the graph's first nodes.
  std::vector<NodeId> results;  // The _Retval nodes, by `index`.
  std::vector<NodeId> control_outputs;
};

// The function of a kDirectCall or kPartitionedCall node.
tensorflow::NameAttrList CalleeOf(const Node& call);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_BODY_H_
