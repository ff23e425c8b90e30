#include "tensord/lib/executor/node_description.h"

#include <string>
#include <string_view>

#include "re2/re2.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {
namespace {

using State = BusyNode::State;

// The node that made the handle which `node` takes first, or null if it takes none.
const Node* ResourceOf(const Graph& graph, const Node& node) {
  if (node.inputs.empty()) return nullptr;
  const EdgeType type = graph.type(node.inputs[0]);
  if (type.dtype != DataType::kResource && !type.is_ref) return nullptr;
  const Node* source = &graph[node.inputs[0].node];
  while (source->kind == OpKind::kIdentity || source->kind == OpKind::kEnter ||
         source->kind == OpKind::kSwitch) {
    source = &graph[source->inputs[0].node];
  }
  return source;
}

// Drops what a master, ours or stock, adds to make a name unique.
std::string NameInProgram(std::string_view name) {
  static const LazyRE2 kPrefix = {R"(_S\d+/|_F[0-9a-f]+_\d+/|edge_\d+_|_\d+_)"};
  static const LazyRE2 kInlinedScope = {R"(/_\d+/)"};
  RE2::Consume(&name, *kPrefix);
  std::string result(name);
  RE2::GlobalReplace(&result, *kInlinedScope, "/");
  return result;
}

std::string_view NameOfResource(const Node& maker) {
  // The part of a function that another task runs has its handles as constants.
  const auto& handles = maker.attr("value").tensor().resource_handle_val();
  if (!handles.empty()) return handles[0].name();
  const std::string& shared_name = maker.attr("shared_name").s();
  return shared_name.empty() ? maker.name() : shared_name;
}

}  // namespace

State StateWhileBusy(const Plan& plan, const Plan::Node& node) {
  const Node& source = (*plan.graph)[node.info->id];
  if (node.kind == Plan::Kind::kRecv) {
    return source.attr("client_terminated").b() ? State::kAwaitingFeed : State::kAwaitingTensor;
  }
  if (node.kind != Plan::Kind::kAsyncKernel) return State::kComputing;
  // A call waits for its body, whatever its arguments are.
  const bool is_call = source.kind != OpKind::kOther;
  return !is_call && ResourceOf(*plan.graph, source) != nullptr ? State::kBlockedOnResource
                                                                : State::kBlocked;
}

BusyNode DescribeNode(const Plan& plan, const Plan::Node& node) {
  const Node& source = (*plan.graph)[node.info->id];
  BusyNode result{StateWhileBusy(plan, node), NameInProgram(source.name()), source.op(), {}, {}};
  if (node.kind == Plan::Kind::kRecv) {
    const Edge& edge = plan.edges[node.index];
    result.subject = NameInProgram(edge.tensor_name());
    result.source = TaskOfDevice(edge.send_device());
  } else if (const Node* const resource = ResourceOf(*plan.graph, source)) {
    result.subject = NameInProgram(NameOfResource(*resource));
    result.source = resource->op();
  }
  return result;
}

}  // namespace tensord
