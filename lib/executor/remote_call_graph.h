#ifndef TENSORD_LIB_EXECUTOR_REMOTE_CALL_GRAPH_H_
#define TENSORD_LIB_EXECUTOR_REMOTE_CALL_GRAPH_H_

#include <string>
#include <vector>

#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/graph/ir/function_library.h"
#include "tensord/lib/graph/ir/step_graph.h"

namespace tensord {

// What a task must register in order to run a function for a caller elsewhere: a call of the
// function, with its arguments as feeds and its results as fetches.
struct RemoteCallGraph {
  // `device` is a full name.
  static absl::StatusOr<RemoteCallGraph> Build(const tensorflow::NameAttrList& function,
                                               const FunctionLibrary& library,
                                               const OpRegistry& ops, const std::string& device);

  StepGraph::Partition part;
  std::vector<DataType> arg_types;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_REMOTE_CALL_GRAPH_H_
