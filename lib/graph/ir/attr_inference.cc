#include "tensord/lib/graph/ir/attr_inference.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {
namespace {

using tensorflow::AttrValue;
using tensorflow::NodeDef;
using tensorflow::OpDef;

// Empty for an argument that is no list.
const std::string& LengthAttrOf(const OpDef::ArgDef& arg) {
  return arg.number_attr().empty() ? arg.type_list_attr() : arg.number_attr();
}

std::optional<int64_t> KnownLength(const OpDef::ArgDef& arg, const NodeDef& node) {
  if (LengthAttrOf(arg).empty()) return 1;
  const auto attr = node.attr().find(LengthAttrOf(arg));
  if (attr == node.attr().end()) return std::nullopt;
  const int64_t length = attr->second.has_i() ? attr->second.i() : attr->second.list().type_size();
  return std::clamp<int64_t>(length, 0, kMaxNodeArity);
}

// The lists whose length is not set share the inputs that the other arguments leave.
absl::StatusOr<int64_t> OpenLength(const OpDef& signature, const NodeDef& node,
                                   int64_t num_inputs) {
  std::string_view open_attr;
  int num_open = 0;
  for (const OpDef::ArgDef& arg : signature.input_arg()) {
    if (const std::optional<int64_t> length = KnownLength(arg, node)) {
      num_inputs -= *length;
      continue;
    }
    if (num_open++ > 0 && open_attr != LengthAttrOf(arg)) {
      return InvalidArgument("Cannot tell where one list of inputs ends: set the attr '", open_attr,
                             "' or '", LengthAttrOf(arg), "'");
    }
    open_attr = LengthAttrOf(arg);
  }
  return num_open > 0 ? std::max<int64_t>(num_inputs, 0) / num_open : 0;
}

// Null if `name` is empty, or if the node has that attr.
AttrValue* NewAttr(NodeDef& node, const std::string& name) {
  return name.empty() || node.attr().contains(name) ? nullptr : &(*node.mutable_attr())[name];
}

absl::Status Infer(const OpDef& signature, absl::Span<const EdgeType> inputs, NodeDef& node) {
  ASSIGN_OR_RETURN(const int64_t open_length, OpenLength(signature, node, inputs.size()));
  for (const OpDef::ArgDef& arg : signature.input_arg()) {
    const int64_t length = KnownLength(arg, node).value_or(open_length);
    if (length > inputs.size()) return InvalidArgument("The input '", arg.name(), "' is missing");
    if (AttrValue* count = NewAttr(node, arg.number_attr())) count->set_i(length);
    if (AttrValue* type = length > 0 ? NewAttr(node, arg.type_attr()) : nullptr) {
      type->set_type(ToProto(inputs[0].dtype));
    }
    if (AttrValue* types = NewAttr(node, arg.type_list_attr())) {
      AttrValue::ListValue& list = *types->mutable_list();
      for (const EdgeType input : inputs.first(length)) list.add_type(ToProto(input.dtype));
    }
    inputs.remove_prefix(length);
  }
  return absl::OkStatus();
}

void WidenIntegers(std::string_view kind, AttrValue& value) {
  if (kind == "float" && value.has_i()) value.set_f(static_cast<float>(value.i()));
  if (kind != "list(float)" || !value.has_list()) return;
  for (const int64_t each : value.list().i()) value.mutable_list()->add_f(static_cast<float>(each));
  value.mutable_list()->clear_i();
}

absl::Status ConformAttrs(const OpDef& signature, NodeDef& node) {
  for (auto& [name, value] : *node.mutable_attr()) {
    if (absl::StartsWith(name, "_")) continue;  // Any node may have these, such as `_class`.
    const auto attr = absl::c_find_if(
        signature.attr(), [&name = name](const auto& each) { return each.name() == name; });
    if (attr == signature.attr().end()) return InvalidArgument("The op has no attr '", name, "'");
    WidenIntegers(attr->type(), value);
  }
  return absl::OkStatus();
}

absl::Status CheckInputs(absl::Span<const EdgeType> wanted, absl::Span<const EdgeType> given) {
  if (wanted.size() != given.size()) {
    return InvalidArgument("Want ", wanted.size(), " inputs, got ", given.size());
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].dtype != wanted[i].dtype) {
      return InvalidArgument("Want ", wanted[i].dtype, " as input ", i, ", got ", given[i].dtype);
    }
    if (wanted[i].is_ref && !given[i].is_ref) {
      return InvalidArgument("Want a reference variable as input ", i, ", got a value");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<NodeTypes> InferAndCheckAttrs(const OpDef& signature,
                                             absl::Span<const EdgeType> inputs, NodeDef& node) {
  RETURN_IF_ERROR(ConformAttrs(signature, node));
  RETURN_IF_ERROR(Infer(signature, inputs, node));
  ASSIGN_OR_RETURN(NodeTypes types, CheckNode(node, signature));
  RETURN_IF_ERROR(CheckInputs(types.inputs, inputs));
  return types;
}

}  // namespace tensord
