#include "tensord/runtime/commands/model_check.h"

#include <map>
#include <memory>
#include <string_view>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensord/lib/executor/intrinsic_ops.h"
#include "tensord/lib/framework/device.h"
#include "tensord/lib/framework/node_def.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/functions/function_body.h"
#include "tensord/lib/graph/ir/function_library.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/graph_def_version.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

using tensorflow::FunctionDef;
using tensorflow::NodeDef;
using tensorflow::OpDef;
using Functions = std::vector<const FunctionDef*>;

// "T=float, Tidx=int32", for a node that has passed CheckNode.
std::string TypeAttrsOf(const NodeDef& node, const OpDef& signature) {
  std::vector<std::string> attrs;
  for (const OpDef::AttrDef& attr : signature.attr()) {
    if (attr.type() != "type") continue;
    attrs.push_back(
        absl::StrCat(attr.name(), "=", FromProto(FindAttr(node, signature, attr.name())->type())));
  }
  return absl::StrJoin(attrs, ", ");
}

class NodeChecker {
 public:
  NodeChecker(const OpRegistry& ops, const FunctionLibrary& library)
      : ops_(ops), library_(library), with_kernels_(ops.OpsWithKernels()) {
    device_.name = "/job:localhost/replica:0/task:0/device:CPU:0";
    device_.resources = std::make_shared<ResourceMgr>("localhost");
  }

  // An error names neither the node nor its op.
  absl::Status Check(const NodeDef& node) const {
    const OpDef* signature = ops_.FindSignature(node.op());
    if (signature == nullptr) {
      if (library_.Find(node.op()) != nullptr) return absl::OkStatus();
      return NotFound("no such op in TensorFlow, in this program or in the graph's functions");
    }
    const bool is_intrinsic = PlanKindOf(node.op()) != Plan::Kind::kKernel;
    if (!is_intrinsic && !absl::c_binary_search(with_kernels_, node.op())) {
      return NotFound("no kernel");
    }
    RETURN_IF_ERROR(CheckCallees(node));
    // Only a call gives these attrs their values.
    const auto is_open = [](const auto& attr) { return attr.second.has_placeholder(); };
    if (absl::c_any_of(node.attr(), is_open)) return absl::OkStatus();

    ASSIGN_OR_RETURN(const NodeTypes types, CheckNode(node, *signature));
    for (const auto* edges : {&types.inputs, &types.outputs}) {
      for (const EdgeType edge : *edges) {
        if (DataTypeSize(edge.dtype) == 0) return NotFound("no tensors of type ", edge.dtype);
      }
    }
    if (is_intrinsic) return absl::OkStatus();
    if (!ops_.HasKernel(node).ok())
      return NotFound("no kernel for ", TypeAttrsOf(node, *signature));
    // A few bytes can describe a constant that is larger than this machine's memory.
    return node.op() == "Const" ? absl::OkStatus() : BuildKernel(node);
  }

 private:
  absl::Status CheckCallees(const NodeDef& node) const {
    std::vector<std::string_view> callees;
    AppendCallees(node, callees);
    for (const std::string_view name : callees) {
      if (!name.empty() && library_.Find(name) == nullptr && ops_.FindSignature(name) == nullptr) {
        return NotFound("the graph lacks the function '", name, "'");
      }
    }
    return absl::OkStatus();
  }

  // A kernel may refuse the value of an attr.
  absl::Status BuildKernel(const NodeDef& node) const {
    return CatchExceptions([&] { return ops_.CreateKernel(node, device_).status(); });
  }

  const OpRegistry& ops_;
  const FunctionLibrary& library_;
  const std::vector<std::string_view> with_kernels_;
  Device device_;
};

// Keras saves a cuDNN variant beside each GRU and LSTM, which stock swaps in only on a GPU.
bool IsVariantForAnotherDevice(const FunctionDef& function) {
  const auto device = function.attr().find("api_preferred_device");
  return function.attr().contains("api_implements") && device != function.attr().end() &&
         !device->second.s().empty() && device->second.s() != "CPU";
}

absl::flat_hash_set<std::string> NamesOf(const tensorflow::FunctionDefLibrary& functions) {
  absl::flat_hash_set<std::string> names;
  for (const FunctionDef& function : functions.function())
    names.insert(function.signature().name());
  return names;
}

// A function that no node calls still counts, since a SavedModel's objects may. Only the variants
// for other devices are left out, with what they alone call.
Functions FunctionsForCpu(const tensorflow::GraphDef& graph, const FunctionLibrary& library) {
  std::vector<std::string_view> variants;
  for (const FunctionDef& function : graph.library().function()) {
    if (IsVariantForAnotherDevice(function)) variants.push_back(function.signature().name());
  }
  const absl::flat_hash_set<std::string> of_variants = NamesOf(library.Reachable(variants));
  std::vector<std::string_view> roots;
  for (const NodeDef& node : graph.node()) AppendCallees(node, roots);
  for (const FunctionDef& function : graph.library().function()) {
    const std::string& name = function.signature().name();
    if (!of_variants.contains(name)) roots.push_back(name);
  }
  const absl::flat_hash_set<std::string> needed = NamesOf(library.Reachable(roots));
  Functions functions;
  for (const FunctionDef& function : graph.library().function()) {
    if (needed.contains(function.signature().name())) functions.push_back(&function);
  }
  return functions;
}

std::vector<std::string> CheckNodes(const tensorflow::GraphDef& graph, const Functions& functions,
                                    const NodeChecker& checker) {
  struct Uses {
    std::string first;
    int count = 0;
  };
  std::map<std::string, Uses> by_reason;
  const auto check = [&](const NodeDef& node, std::string_view scope) {
    const absl::Status status = checker.Check(node);
    if (status.ok()) return;
    Uses& uses = by_reason[absl::StrCat(node.op(), ": ", status.message())];
    if (uses.count++ == 0) uses.first = absl::StrCat("node '", node.name(), "'", scope);
  };
  for (const NodeDef& node : graph.node()) check(node, "");
  for (const FunctionDef* function : functions) {
    const std::string scope = absl::StrCat(" in function '", function->signature().name(), "'");
    for (const NodeDef& node : function->node_def()) check(node, scope);
  }
  std::vector<std::string> lines;
  lines.reserve(by_reason.size());
  for (const auto& [reason, uses] : by_reason) {
    const std::string more = uses.count > 1 ? absl::StrCat(", and ", uses.count - 1, " more") : "";
    lines.push_back(absl::StrCat(reason, " (", uses.first, more, ")"));
  }
  return lines;
}

// Names, inputs, their types and cycles, as a master checks them.
absl::Status CheckEdges(const tensorflow::GraphDef& def, const Functions& functions,
                        const OpRegistry& ops) {
  ASSIGN_OR_RETURN(const Graph graph, Graph::FromGraphDef(def, ops));
  for (const FunctionDef* function : functions) {
    if (!function->signature().attr().empty()) continue;
    tensorflow::NameAttrList call;
    call.set_name(function->signature().name());
    RETURN_IF_ERROR(FunctionBody::Instantiate(call, graph.library(), ops).status());
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> FindObstacles(const tensorflow::GraphDef& graph, const OpRegistry& ops) {
  // The ops of a graph that is too new need not mean what they do here.
  if (const absl::Status refusal = CheckGraphDefVersions(graph.versions()); !refusal.ok()) {
    return {std::string(refusal.message())};
  }
  FunctionLibrary library;
  absl::Status status = library.Add(graph.library());
  if (status.ok()) {
    const Functions functions = FunctionsForCpu(graph, library);
    std::vector<std::string> lines = CheckNodes(graph, functions, NodeChecker(ops, library));
    if (!lines.empty()) return lines;
    status = CheckEdges(graph, functions, ops);
  }
  if (status.ok()) return {};
  return {absl::StrCat("The graph is invalid: ", status.message())};
}

}  // namespace tensord
