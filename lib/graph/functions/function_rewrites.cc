#include "tensord/lib/graph/functions/function_rewrites.h"

#include <string_view>

#include "tensord/lib/graph/ir/device_name.h"

namespace tensord {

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

}  // namespace tensord
