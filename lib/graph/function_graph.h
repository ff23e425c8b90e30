#ifndef TENSORD_LIB_GRAPH_FUNCTION_GRAPH_H_
#define TENSORD_LIB_GRAPH_FUNCTION_GRAPH_H_

#include <map>
#include <string>
#include <vector>

#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/graph/ir/function_library.h"
#include "tensord/lib/graph/ir/step_graph.h"
#include "tensord/protobuf/config.pb.h"

namespace tensord {

// A function's body, made ready for calls at run time: inlined, lowered, placed and partitioned.
struct FunctionGraph {
  struct Options {
    const OpRegistry* ops = nullptr;
    ThreadPool* pool = nullptr;  // For constant folding, which is left out if it is null.
    // All that the body may use. Placement is soft, but fails for a job or task that is not here.
    std::vector<Device> devices;
    // The full name of one of `devices`. It takes the arguments, the results, and each op that
    // names no device. Its task is the calling task.
    std::string default_device;
    // By position, the full name of the device that a resource argument points to. Ops that use
    // the argument go there. The default is `default_device`.
    std::map<int, std::string> resource_devices;
    // Its optimizer switches count, and `disable_functional_ops_lowering`. As in stock, calls are
    // inlined whatever it says, since their bodies must be placed. Null means the defaults.
    const tensorflow::ConfigProto* config = nullptr;
  };

  // `function` is a name in `library`, with values for its attrs.
  static absl::StatusOr<FunctionGraph> Build(const tensorflow::NameAttrList& function,
                                             const FunctionLibrary& library,
                                             const Options& options);

  // The first is the calling task's, even if it is empty. It has every _Arg, used or not, and every
  // _Retval. The others' feeds are the resource arguments that they read, by position. Each node of
  // each partition must run. The _Send and _Recv nodes, and on other tasks than the caller's all
  // stateful nodes, have names that no other graph has.
  std::vector<StepGraph::Partition> partitions;
  std::vector<DataType> arg_types;
  std::vector<DataType> result_types;
};

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_FUNCTION_GRAPH_H_
