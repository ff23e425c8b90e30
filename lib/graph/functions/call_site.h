#ifndef TENSORD_LIB_GRAPH_FUNCTIONS_CALL_SITE_H_
#define TENSORD_LIB_GRAPH_FUNCTIONS_CALL_SITE_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/lib/graph/functions/function_body.h"
#include "tensord/lib/graph/ir/device_name.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// A call, If, Case or While node that is being inlined. It adds the nodes that take the node's
// place. They share a fresh name scope, and ask for the caller's device wherever they name none.
class CallSite {
 public:
  struct Argument {
    Output value;
    // Whether it is dead exactly when the body is not to run. If not, its readers need a control
    // edge from the body's gate: the node that is alive only then, as a branch's pivot is.
    bool is_gated = false;
  };

  struct Inlined {
    Outputs results;  // As dead as the gate, if there is one.
    NodeIds effects;
  };

  CallSite(Graph& graph, NodeId caller, NameSource& names);

  // The caller as it was.
  const Node& caller() const { return caller_; }
  const std::string& scope() const { return scope_; }
  DataType TypeOf(Output value) const;
  Node& node(NodeId id) { return graph_[id]; }

  NodeBuilder Begin(std::string_view op);
  // For an op whose attr T is the type of its first input.
  NodeBuilder Begin(std::string_view op, Output input);
  NodeId Add(NodeBuilder& node);
  NodeId Add(NodeBuilder&& node) { return Add(node); }
  Output AddIdentity(Output value, absl::Span<const NodeId> controls = {});
  // A NoOp that waits for `controls`, unless there are none.
  std::optional<NodeId> AddBarrier(absl::Span<const NodeId> controls);

  // Moves in the nodes of a body whose arguments have the types of `args`. None runs before `gate`,
  // or if it is dead. `effects` are nodes of the body.
  Inlined Inline(FunctionBody body, absl::Span<const Argument> args, std::optional<NodeId> gate,
                 absl::Span<const NodeId> effects);

  // Puts `outputs` in the caller's place. To wait for the caller is then to wait for them and for
  // `effects`.
  void Finish(const Outputs& outputs, NodeIds effects);

 private:
  void Adopt(Node& node, const std::string& prefix) const;

  Graph& graph_;
  const NodeId caller_id_;
  const Node caller_;
  const DeviceName caller_device_;
  const std::string scope_;
  int names_used_ = 0;
};

// "call/inner" for the copy of the node `inner` that inlining `call` made, however deeply nested.
// Empty for a node that no function's body has.
std::string NameAsWritten(const Node& node);

// Whether a body takes and returns plain values of these types.
bool HasTypes(const FunctionBody& body, absl::Span<const EdgeType> args,
              absl::Span<const EdgeType> results);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_FUNCTIONS_CALL_SITE_H_
