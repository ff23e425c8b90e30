#include "tensord/lib/executor/remote_call_graph.h"

#include <utility>

#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/graph_export.h"
#include "tensord/lib/graph/ir/node_builder.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

// The caller does not know the device's incarnation, and that of a feed or fetch is not checked.
constexpr Incarnation kAnyIncarnation = 1;

}  // namespace

absl::StatusOr<RemoteCallGraph> RemoteCallGraph::Build(const tensorflow::NameAttrList& function,
                                                       const FunctionLibrary& library,
                                                       const OpRegistry& ops,
                                                       const std::string& device) {
  if (library.Find(function.name()) == nullptr) {
    return NotFound("Function ", function.name(), " is not defined.");
  }
  NameSource names(absl::StrCat("R", absl::Hex(RandomId()), "_"));
  tensorflow::NodeDef call_def;
  call_def.set_name(names.Next("call"));
  call_def.set_op(function.name());
  *call_def.mutable_attr() = function.attr();
  Graph graph(ops, library);
  ASSIGN_OR_RETURN(const NodeId call, graph.AddUnconnected(std::move(call_def)));
  const NodeTypes types = graph[call].types;

  RemoteCallGraph result;
  for (const EdgeType type : types.inputs) {
    const Edge edge(device, kAnyIncarnation, device, names.Next("arg"));
    const NodeId arg =
        RecvOf(edge, type.dtype, edge.tensor_name()).Bool("client_terminated", true).AddTo(graph);
    graph[call].inputs.push_back({arg, 0});
    result.part.feeds.push_back({static_cast<int>(result.arg_types.size()), edge.Key()});
    result.arg_types.push_back(type.dtype);
  }
  for (int i = 0; i < static_cast<int>(types.outputs.size()); ++i) {
    const Edge edge(device, kAnyIncarnation, device, names.Next("result"));
    SendOf(edge, types.outputs[i].dtype, edge.tensor_name())
        .Bool("client_terminated", true)
        .Input({call, i})
        .AddTo(graph);
    result.part.fetches.push_back({i, edge.Key()});
  }
  result.part.task = TaskOfDevice(device);
  result.part.graph = ExportGraph(graph);
  for (tensorflow::NodeDef& node : *result.part.graph.mutable_node()) node.set_device(device);
  return result;
}

}  // namespace tensord
