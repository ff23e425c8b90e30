#include "tensord/lib/graph/functions/function_rewrites.h"

#include <set>
#include <string_view>
#include <utility>

#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/graph/ir/device_name.h"

namespace tensord {
namespace {

// A function that runs one op, with the op's own signature.
tensorflow::FunctionDef WrapOp(const tensorflow::OpDef& signature,
                               const tensorflow::NameAttrList& op) {
  tensorflow::FunctionDef function;
  *function.mutable_signature() = signature;
  function.mutable_signature()->set_name("__wrapped__" + op.name());
  tensorflow::NodeDef& node = *function.add_node_def();
  node.set_name(op.name());
  node.set_op(op.name());
  *node.mutable_attr() = op.attr();
  for (const auto& input : signature.input_arg()) node.add_input(input.name());
  for (const auto& output : signature.output_arg()) {
    (*function.mutable_ret())[output.name()] = absl::StrCat(node.name(), ":", output.name());
  }
  return function;
}

absl::Status UnpackArgument(int position, const std::vector<std::string>& devices,
                            tensorflow::FunctionDef& function) {
  tensorflow::OpDef& signature = *function.mutable_signature();
  if (position >= signature.input_arg_size()) {
    return InvalidArgument("The function ", signature.name(), " has no argument ", position);
  }
  const std::string packed = signature.input_arg(position).name();
  for (size_t i = 0; i < devices.size(); ++i) {
    ASSIGN_OR_RETURN(const DeviceName device, DeviceName::Parse(devices[i]));
    tensorflow::OpDef::ArgDef& replica = *signature.add_input_arg();
    replica.set_name(absl::StrCat(packed, "/replica_", i));
    replica.set_type(tensorflow::DT_RESOURCE);
    for (tensorflow::NodeDef& node : *function.mutable_node_def()) {
      for (std::string& input : *node.mutable_input()) {
        if (input != packed) continue;
        ASSIGN_OR_RETURN(const DeviceName wanted, DeviceName::Parse(node.device()));
        if (wanted.IsCompatibleWith(device)) input = replica.name();
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<tensorflow::FunctionDefLibrary> FunctionsToRun(
    const tensorflow::NameAttrList& callee, const PackedArguments& packed, std::string_view device,
    const FunctionLibrary& library, const OpRegistry& ops) {
  const std::string& name = callee.name();
  if (library.Find(name) != nullptr) {
    tensorflow::FunctionDefLibrary functions = library.Reachable({name});
    for (const auto& [position, devices] : packed) {
      RETURN_IF_ERROR(UnpackArgument(position, devices, *functions.mutable_function(0)));
    }
    return functions;
  }
  const tensorflow::OpDef* signature = ops.FindSignature(name);
  if (signature == nullptr) {
    return NotFound("'", name,
                    "' is neither a type of a primitive operation nor a name of a function "
                    "registered on ",
                    TaskOfDevice(device));
  }
  tensorflow::FunctionDef wrapper = WrapOp(*signature, callee);
  std::vector<std::string_view> callees;
  AppendCallees(wrapper.node_def(0), callees);
  tensorflow::FunctionDefLibrary functions = library.Reachable(callees);
  *functions.add_function() = std::move(wrapper);
  functions.mutable_function()->SwapElements(0, functions.function_size() - 1);
  return functions;
}

std::vector<std::string> FunctionNamesIn(const std::string& callee,
                                         const tensorflow::FunctionDefLibrary& functions,
                                         const OpRegistry& ops) {
  std::vector<std::string_view> mentioned = {callee};
  for (const tensorflow::FunctionDef& function : functions.function()) {
    for (const tensorflow::NodeDef& node : function.node_def()) AppendCallees(node, mentioned);
  }
  for (const auto& gradient : functions.gradient()) mentioned.push_back(gradient.gradient_func());
  std::vector<std::string> names;
  for (const std::string_view name : std::set(mentioned.begin(), mentioned.end())) {
    if (!name.empty() && ops.FindSignature(name) == nullptr) names.emplace_back(name);
  }
  return names;
}

}  // namespace tensord
