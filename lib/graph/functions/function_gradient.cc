#include "tensord/lib/graph/functions/function_gradient.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/functions/derivatives.h"
#include "tensord/lib/graph/functions/expr.h"

namespace tensord {
namespace {

using tensorflow::NameAttrList;

constexpr std::string_view kSymbolicGradient = "SymbolicGradient";

bool IsComplex(DataType dtype) { return TypeSet(Types<Complex64, Complex128>()).contains(dtype); }

bool IsDifferentiable(EdgeType type) {
  return TypeSet(kFloatTypes | Types<ResourceHandle, Variant>()).contains(type.dtype) ||
         IsComplex(type.dtype);
}

// Turns a body into that of its gradient, by reverse accumulation.
class Differentiation {
 public:
  Differentiation(FunctionBody& body, std::vector<DataType> gradient_types)
      : body_(body), graph_(body.graph), builder_(body.graph), types_(std::move(gradient_types)) {}

  absl::Status Run() {
    const int num_args = static_cast<int>(body_.args.size());
    if (types_.size() != num_args) {
      return InvalidArgument("There are ", num_args, " arguments, but ", types_.size(),
                             " gradients");
    }
    ASSIGN_OR_RETURN(const std::vector<NodeId> order, graph_.TopologicalOrder());
    for (const NodeId result : std::exchange(body_.results, {})) TurnIntoArgument(result);
    for (auto id = order.rbegin(); id != order.rend(); ++id) RETURN_IF_ERROR(PassBack(*id));
    for (int i = 0; i < num_args; ++i) {
      const Expr gradient = TotalGradient({body_.args[i], 0});
      body_.results.push_back(
          builder_.Add("_Retval", {gradient}, {{"index", int64_t{i}}}).output.node);
    }
    RETURN_IF_ERROR(builder_.status());
    return graph_.CheckEdges();
  }

 private:
  void TurnIntoArgument(NodeId result) {
    const Output value = graph_[result].inputs[0];
    const Expr gradient = builder_.Add(
        "_Arg", {},
        {{"T", graph_.type(value).dtype}, {"index", static_cast<int64_t>(body_.args.size())}});
    body_.args.push_back(gradient.output.node);
    Contribute(value, gradient);
    graph_.Replace(result, {}, {});
  }

  void Contribute(Output to, Expr gradient) {
    if (IsDifferentiable(graph_.type(to))) contributions_[to].push_back(gradient);
  }

  // A variable that is not an argument is taken to hold floats.
  DataType GradientType(Output output) const {
    if (graph_.type(output).dtype != DataType::kResource) return graph_.type(output).dtype;
    return output.node < types_.size() ? types_[output.node] : DataType::kFloat;
  }

  Expr TotalGradient(Output output) {
    const Exprs& parts = contributions_[output];
    if (!parts.empty()) return parts.size() == 1 ? parts[0] : Op("AddN", parts);
    Expr value = {&builder_, output};
    if (value.dtype() == DataType::kResource) {
      value = Op("ReadVariableOp", {value}, {{"dtype", GradientType(output)}});
    }
    return Op("ZerosLike", {value});
  }

  absl::Status PassBack(NodeId id) {
    const Node node = graph_[id];  // A copy, since adding nodes moves the others.
    const int num_outputs = static_cast<int>(node.types.outputs.size());
    bool has_gradient = false;
    for (int i = 0; i < num_outputs; ++i) has_gradient |= contributions_.contains(Output{id, i});
    const auto& types = node.types.inputs;
    if (!has_gradient || std::none_of(types.begin(), types.end(), IsDifferentiable)) {
      return absl::OkStatus();
    }
    Backward backward = {node, {}, {}, {}};
    for (const Output input : node.inputs) backward.x.push_back({&builder_, input});
    for (int i = 0; i < num_outputs; ++i) {
      backward.y.push_back({&builder_, {id, i}});
      backward.dy.push_back(TotalGradient({id, i}));
    }
    ASSIGN_OR_RETURN(const Exprs gradients, InputGradients(backward));
    RETURN_IF_ERROR(builder_.status());
    for (size_t i = 0; i < gradients.size(); ++i) Contribute(node.inputs[i], gradients[i]);
    return absl::OkStatus();
  }

  absl::StatusOr<Exprs> InputGradients(const Backward& backward) const {
    const Node& node = backward.node;
    if (node.kind == OpKind::kDirectCall || node.kind == OpKind::kPartitionedCall) {
      return ThroughCall(backward);
    }
    const Derivative derivative = FindDerivative(node.op());
    const bool is_complex = std::any_of(backward.x.begin(), backward.x.end(),
                                        [](Expr x) { return IsComplex(x.dtype()); });
    if (derivative != nullptr && !is_complex) return derivative(backward);
    return Unimplemented("tensord cannot differentiate ", node.op(),
                         is_complex ? " of complex numbers" : "", " (node '", node.name(),
                         "'). Use tf.function, or give the function a grad_func.");
  }

  Exprs ThroughCall(const Backward& call) const {
    tensorflow::AttrValue callee;
    *callee.mutable_func() = CalleeOf(call.node);
    std::vector<DataType> types;
    for (const Output input : call.node.inputs) types.push_back(GradientType(input));
    Exprs inputs = call.x;
    inputs.insert(inputs.end(), call.dy.begin(), call.dy.end());
    const Expr first = Op(kSymbolicGradient, inputs, {{"f", callee}, {"Tout", types}});
    Exprs gradients;
    for (int i = 0; i < static_cast<int>(types.size()); ++i) gradients.push_back(first.Sibling(i));
    return gradients;
  }

  FunctionBody& body_;
  Graph& graph_;
  ExprBuilder builder_;
  const std::vector<DataType> types_;
  absl::flat_hash_map<Output, Exprs> contributions_;
};

// A client copies all the attrs of the call's node, and not only those of the function.
NameAttrList WithOwnAttrs(const std::string& name, const NameAttrList& call,
                          const FunctionLibrary& library) {
  NameAttrList function;
  function.set_name(name);
  const tensorflow::FunctionDef* def = library.Find(name);
  if (def == nullptr) return function;
  for (const tensorflow::OpDef::AttrDef& attr : def->signature().attr()) {
    const auto given = call.attr().find(attr.name());
    if (given != call.attr().end()) function.mutable_attr()->insert(*given);
  }
  return function;
}

}  // namespace

NameAttrList GradientOf(const NameAttrList& function, absl::Span<const DataType> gradient_types) {
  NameAttrList gradient;
  gradient.set_name(kSymbolicGradient);
  *(*gradient.mutable_attr())["f"].mutable_func() = function;
  (*gradient.mutable_attr())["Tout"] = NamedAttr("Tout", gradient_types).value;
  return gradient;
}

absl::StatusOr<FunctionBody> InstantiateFunctionOrGradient(const NameAttrList& function,
                                                           const FunctionLibrary& library,
                                                           const OpRegistry& ops) {
  const auto& attrs = function.attr();
  if (function.name() != kSymbolicGradient || !attrs.contains("f") || !attrs.contains("Tout")) {
    return FunctionBody::Instantiate(function, library, ops);
  }
  const NameAttrList& forward = attrs.at("f").func();
  const std::string declared(library.FindGradient(forward.name()));
  const std::string& name = declared.empty() ? forward.name() : declared;
  ASSIGN_OR_RETURN(FunctionBody body,
                   FunctionBody::Instantiate(WithOwnAttrs(name, forward, library), library, ops));
  if (!declared.empty()) return body;
  std::vector<DataType> types;
  for (const int type : attrs.at("Tout").list().type()) types.push_back(FromProto(type));
  RETURN_IF_ERROR(WithPrefix(absl::StrCat("In the gradient of function ", name, ": "),
                             Differentiation(body, std::move(types)).Run()));
  return body;
}

}  // namespace tensord
