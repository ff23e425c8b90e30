#include "tensord/lib/graph/functions/function_inlining.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/graph/functions/call_site.h"
#include "tensord/lib/graph/functions/control_flow_lowering.h"
#include "tensord/lib/graph/functions/function_body.h"
#include "tensord/lib/graph/ir/node_origin.h"

namespace tensord {
namespace {

using tensorflow::NameAttrList;

constexpr int kMaxDepth = 64;
// Functions that each call the next twice would grow without these.
constexpr int64_t kMaxAddedBytes = int64_t{256} << 20;
constexpr int64_t kBytesPerNode = 600;

bool IsCall(const Node& node) {
  return node.kind == OpKind::kDirectCall || node.kind == OpKind::kPartitionedCall;
}

// Whether the client wrote Switch or Enter nodes, after which any input may be dead or in a loop.
bool HasRawControlFlow(const Graph& graph) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), [](const Node& node) {
    return !node.is_inlined && (node.kind == OpKind::kSwitch || node.kind == OpKind::kEnter);
  });
}

bool OnlyReads(const Node& node) {
  return node.op() == "ReadVariableOp" || node.op() == "ResourceGather" ||
         node.op() == "VarHandleOp";
}

// The nodes that an inlined call must wait for. Null if one may be dead or in a loop, where a
// control edge cannot wait for it.
std::optional<std::vector<NodeId>> EffectsToAwait(const FunctionBody& body, bool has_control_flow) {
  std::vector<NodeId> effects = body.control_outputs;
  std::vector<NodeId> awaited = effects;
  if (has_control_flow) awaited.insert(awaited.end(), body.results.begin(), body.results.end());
  const std::vector<bool> is_implied = body.graph.Ancestors(std::move(awaited));
  for (const NodeId id : body.SideEffects()) {
    if (is_implied[id] || OnlyReads(body.graph[id])) continue;
    if (has_control_flow) return std::nullopt;
    effects.push_back(id);
  }
  return effects;
}

class Inliner {
 public:
  Inliner(Graph& graph, const InliningOptions& options, NameSource& names)
      : graph_(graph),
        options_(options),
        names_(names),
        has_raw_control_flow_(HasRawControlFlow(graph)) {}

  void Run(NodeId first) {
    std::vector<int> scope_of(graph_.size() - first, kNoScope);
    for (NodeId id = first; id < graph_.size(); ++id) {
      const std::vector<NameAttrList> callees = CalleesToInline(graph_[id]);
      if (callees.empty()) continue;
      const int parent = scope_of[id - first];
      Scope scope{{}, parent, 1, !IsCall(graph_[id]), id};
      if (parent != kNoScope) {
        scope.outer_call = scopes_[parent].outer_call;
        scope.depth += scopes_[parent].depth;
        scope.is_conditional = scope.is_conditional || scopes_[parent].is_conditional;
      }
      std::vector<FunctionBody> bodies = Instantiate(callees, scope);
      if (bodies.empty()) continue;
      Expand(id, std::move(bodies), scope);
      scope_of.resize(graph_.size() - first, static_cast<int>(scopes_.size()));
      scopes_.push_back(std::move(scope));
    }
    for (NodeId id = first; id < graph_.size(); ++id) graph_.ResolveInputs(id);
  }

 private:
  static constexpr int kNoScope = -1;

  // One call, branch or loop that has been inlined.
  struct Scope {
    std::vector<const tensorflow::FunctionDef*> functions;
    int parent;
    int depth;
    bool is_conditional;  // It is a branch or a loop, or inside one.
    NodeId outer_call;    // The node of the graph as it was that led to it.
  };

  std::vector<NameAttrList> CalleesToInline(const Node& node) const {
    if (IsCall(node)) {
      if (!options_.inline_calls || node.attr("_noinline").b()) return {};
      NameAttrList callee = CalleeOf(node);
      const tensorflow::FunctionDef* function = graph_.library().Find(callee.name());
      if (function == nullptr) return {};
      const auto refusal = function->attr().find("_noinline");
      if (refusal != function->attr().end() && refusal->second.b()) return {};
      return {std::move(callee)};
    }
    const auto is_lowered = [&](OpKind kind) {
      return node.kind == kind && options_.lower_control_flow &&
             node.attr("_lower_using_switch_merge").b();
    };
    if (is_lowered(OpKind::kWhile)) return {node.attr("cond").func(), node.attr("body").func()};
    if (is_lowered(OpKind::kIf)) {
      return {node.attr("else_branch").func(), node.attr("then_branch").func()};
    }
    if (!is_lowered(OpKind::kCase)) return {};
    const auto& branches = node.attr("branches").list().func();
    return {branches.begin(), branches.end()};
  }

  bool IsBeingInlined(const tensorflow::FunctionDef* function, int scope) const {
    for (; scope != kNoScope; scope = scopes_[scope].parent) {
      const auto& functions = scopes_[scope].functions;
      if (std::find(functions.begin(), functions.end(), function) != functions.end()) return true;
    }
    return false;
  }

  // All the bodies, or none.
  std::vector<FunctionBody> Instantiate(const std::vector<NameAttrList>& callees, Scope& scope) {
    std::vector<FunctionBody> bodies;
    for (const NameAttrList& callee : callees) {
      const tensorflow::FunctionDef* function = graph_.library().Find(callee.name());
      if (function == nullptr || scope.depth > kMaxDepth || added_bytes_ > kMaxAddedBytes ||
          IsBeingInlined(function, scope.parent)) {
        return {};
      }
      added_bytes_ += static_cast<int64_t>(function->ByteSizeLong());
      absl::StatusOr<FunctionBody> body =
          FunctionBody::Instantiate(callee, graph_.library(), graph_.ops());
      if (!body.ok()) return {};
      added_bytes_ += kBytesPerNode * body->graph.size();
      has_raw_control_flow_ = has_raw_control_flow_ || HasRawControlFlow(body->graph);
      RecordOrigins(*body, callee.name(), scope);
      scope.functions.push_back(function);
      bodies.push_back(*std::move(body));
    }
    return bodies;
  }

  void RecordOrigins(FunctionBody& body, std::string_view function, const Scope& scope) const {
    std::string_view outer_call;
    if (options_.names_outer_calls) outer_call = graph_[scope.outer_call].name();
    for (NodeId id = 0; id < body.graph.size(); ++id) {
      RecordOrigin(body.graph[id].MutableDef(), function, outer_call);
    }
  }

  void Expand(NodeId id, std::vector<FunctionBody> bodies, const Scope& scope) {
    graph_.ResolveInputs(id);
    CallSite site(graph_, id, names_);
    if (IsCall(site.caller())) {
      InlineCall(std::move(bodies[0]), has_raw_control_flow_ || scope.is_conditional, site);
    } else if (site.caller().kind == OpKind::kWhile) {
      LowerWhile(std::move(bodies[0]), std::move(bodies[1]), site);
    } else {
      LowerBranches(std::move(bodies), site);
    }
  }

  static void InlineCall(FunctionBody body, bool is_conditional, CallSite& site) {
    const Node& caller = site.caller();
    const auto effects = EffectsToAwait(body, HasRawControlFlow(body.graph));
    if (!effects || !HasTypes(body, caller.types.inputs, caller.types.outputs)) return;

    // Elsewhere nothing can show whether the body started before all its inputs had come.
    const bool is_strict = is_conditional || !body.SideEffects().empty();
    NodeIds before = caller.controls;
    std::vector<CallSite::Argument> args;
    for (const Output input : caller.inputs) {
      args.push_back({input});
      if (is_strict) before.push_back(site.AddIdentity(input).node);
    }
    const std::optional<NodeId> entry = site.AddBarrier(before);
    const CallSite::Inlined inlined = site.Inline(std::move(body), args, entry, *effects);

    NodeIds after;
    if (const auto barrier = site.AddBarrier(inlined.effects)) after.push_back(*barrier);
    Outputs outputs;
    for (const Output result : inlined.results) {
      outputs.push_back(site.AddIdentity(result, after));
    }
    if (entry) after.push_back(*entry);
    site.Finish(outputs, std::move(after));
  }

  Graph& graph_;
  const InliningOptions options_;
  NameSource& names_;
  bool has_raw_control_flow_;
  int64_t added_bytes_ = 0;
  std::vector<Scope> scopes_;
};

}  // namespace

void InlineFunctions(Graph& graph, NodeId first, const InliningOptions& options,
                     NameSource& names) {
  Inliner(graph, options, names).Run(first);
}

}  // namespace tensord
