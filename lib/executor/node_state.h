// Which nodes keep something from one run to the next, as far as their definitions tell. When in
// doubt these say that one does.
#ifndef TENSORD_LIB_EXECUTOR_NODE_STATE_H_
#define TENSORD_LIB_EXECUTOR_NODE_STATE_H_

#include "tensord/lib/framework/op_registry.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// Whether a new kernel for the node could act otherwise than one that has run. Most stateful ops
// only reach state by its name or handle, and could not. A seeded random op could, and so could one
// that makes a resource which has no shared name.
bool KeepsStateInKernel(const tensorflow::NodeDef& node, const OpRegistry& ops);
// Whether any node of the functions does.
bool KeepsStateInKernels(const tensorflow::FunctionDefLibrary& functions, const OpRegistry& ops);

// Whether data goes with the kernels of the graph and its functions: a queue, a table or an
// iterator without a shared name, say. With `is_isolated` any resource counts, variables included.
bool OwnsData(const tensorflow::GraphDef& graph, const OpRegistry& ops, bool is_isolated);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_NODE_STATE_H_
