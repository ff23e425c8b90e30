#ifndef TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_INLINING_H_
#define TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_INLINING_H_

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

struct InliningOptions {
  // Calls, unless the node or the function has `_noinline`.
  bool inline_calls = true;
  // If, Case and While nodes that have `_lower_using_switch_merge`.
  bool lower_control_flow = true;
  // Whether the error of an inlined node also names the graph's own node that it came from. The
  // client of a session can find only such nodes.
  bool names_outer_calls = false;
};

// Puts function bodies in the place of the unplaced nodes from `first` on, and of those that this
// brings in. Graph::Resolve leads from a replaced node's outputs to the new ones.
//
// A node stays if it is recursive, if the graph has grown too much, or if its function is faulty.
// Its kernel then runs it, and reports any fault only to the steps that need it.
void InlineFunctions(Graph& graph, NodeId first, const InliningOptions& options, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_FUNCTIONS_FUNCTION_INLINING_H_
