#include "tensord/lib/executor/node_state.h"

#include <string>
#include <string_view>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "tensord/lib/framework/custom_op_list.h"
#include "tensord/lib/framework/node_def.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

// Their resources are found by name even when no name is given.
constexpr std::string_view kAlwaysShared[] = {"MutexV2",     "Stage",    "SummaryWriter", "Unstage",
                                              "VarHandleOp", "Variable", "VariableV2"};

const tf::AttrValue& AttrOf(const tf::NodeDef& node, const tf::OpDef& signature,
                            std::string_view name) {
  const tf::AttrValue* const value = FindAttr(node, signature, name);
  return value != nullptr ? *value : tf::AttrValue::default_instance();
}

// Nothing tells what the kernel of a custom op keeps.
bool IsCustom(const std::string& op) {
  static const OpRegistry* const stock = new OpRegistry();
  return stock->FindSignature(op) == nullptr ||
         absl::c_any_of(LinkedCustomOps(), [&](const CustomOp& each) { return each.name() == op; });
}

// Null unless the node's op is stateful.
const tf::OpDef* StatefulSignature(const tf::NodeDef& node, const OpRegistry& ops) {
  const tf::OpDef* const signature = ops.FindSignature(node.op());
  return signature != nullptr && signature->is_stateful() ? signature : nullptr;
}

bool OwnsData(const tf::NodeDef& node, const tf::OpDef& signature, bool is_isolated) {
  // The unigram samplers that are not fixed learn from what they see.
  if (IsCustom(node.op()) || absl::StartsWith(node.op(), "LearnedUnigram") ||
      absl::StartsWith(node.op(), "ThreadUnsafeUnigram")) {
    return true;
  }
  const tf::AttrValue* const shared_name = FindAttr(node, signature, "shared_name");
  if (shared_name == nullptr) return false;
  return is_isolated ||
         (shared_name->s().empty() && !AttrOf(node, signature, "use_node_name_sharing").b() &&
          !absl::c_linear_search(kAlwaysShared, node.op()));
}

}  // namespace

bool KeepsStateInKernel(const tf::NodeDef& node, const OpRegistry& ops) {
  const tf::OpDef* const signature = StatefulSignature(node, ops);
  if (signature == nullptr) return false;
  // In a function, an attr may be left to the caller.
  const auto is_given = [&](std::string_view attr) {
    const tf::AttrValue& value = AttrOf(node, *signature, attr);
    return value.i() != 0 || !value.placeholder().empty();
  };
  const bool counts_runs = AttrOf(node, *signature, "first_n").i() > 0;
  return is_given("seed") || is_given("seed2") || counts_runs ||
         OwnsData(node, *signature, /*is_isolated=*/false);
}

bool KeepsStateInKernels(const tf::FunctionDefLibrary& functions, const OpRegistry& ops) {
  return absl::c_any_of(functions.function(), [&](const tf::FunctionDef& function) {
    return absl::c_any_of(function.node_def(),
                          [&](const tf::NodeDef& node) { return KeepsStateInKernel(node, ops); });
  });
}

bool OwnsData(const tf::GraphDef& graph, const OpRegistry& ops, bool is_isolated) {
  const auto owns_data = [&](const tf::NodeDef& node) {
    const tf::OpDef* const signature = StatefulSignature(node, ops);
    return signature != nullptr && OwnsData(node, *signature, is_isolated);
  };
  return absl::c_any_of(graph.node(), owns_data) ||
         absl::c_any_of(graph.library().function(), [&](const tf::FunctionDef& function) {
           return absl::c_any_of(function.node_def(), owns_data);
         });
}

}  // namespace tensord
