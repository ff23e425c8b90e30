#include "tensord/lib/framework/node_def.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {
namespace {

using tensorflow::AttrValue;
using tensorflow::OpDef;

// On the wire, a reference type is its base type plus this.
constexpr int kRefOffset = 100;

struct KindAndLength {
  std::string_view kind;
  int length = 0;
};

KindAndLength Describe(const AttrValue& value) {
  switch (value.value_case()) {
    case AttrValue::kS:
      return {"string"};
    case AttrValue::kI:
      return {"int"};
    case AttrValue::kF:
      return {"float"};
    case AttrValue::kB:
      return {"bool"};
    case AttrValue::kType:
      return {"type"};
    case AttrValue::kShape:
      return {"shape"};
    case AttrValue::kTensor:
      return {"tensor"};
    case AttrValue::kFunc:
      return {"func"};
    case AttrValue::kPlaceholder:
      return {"placeholder"};
    default:
      break;
  }
  const AttrValue::ListValue& list = value.list();
  for (const KindAndLength& each : {KindAndLength{"list(string)", list.s_size()},
                                    {"list(int)", list.i_size()},
                                    {"list(float)", list.f_size()},
                                    {"list(bool)", list.b_size()},
                                    {"list(type)", list.type_size()},
                                    {"list(shape)", list.shape_size()},
                                    {"list(tensor)", list.tensor_size()},
                                    {"list(func)", list.func_size()}}) {
    if (each.length > 0) return each;
  }
  return {"list"};  // Empty, so of any kind.
}

template <typename List, typename Value>
bool Allows(const List& allowed, const Value& value) {
  return allowed.empty() || std::find(allowed.begin(), allowed.end(), value) != allowed.end();
}

absl::Status CheckType(const OpDef::AttrDef& attr, int type) {
  if (type > 0 && type < kRefOffset && tensorflow::DataType_IsValid(type) &&
      Allows(attr.allowed_values().list().type(), type)) {
    return absl::OkStatus();
  }
  return InvalidArgument("Value for attr '", attr.name(), "' of ", static_cast<DataType>(type),
                         " is not in the list of allowed values");
}

absl::Status CheckString(const OpDef::AttrDef& attr, const std::string& text) {
  if (Allows(attr.allowed_values().list().s(), text)) return absl::OkStatus();
  return InvalidArgument("Value for attr '", attr.name(), "' of \"", text,
                         "\" is not in the list of allowed values");
}

absl::Status CheckAttr(const OpDef::AttrDef& attr, const AttrValue& value) {
  const auto [kind, length] = Describe(value);
  if (kind != attr.type() && !(kind == "list" && absl::StartsWith(attr.type(), kind))) {
    return InvalidArgument("The attr '", attr.name(), "' has type '", kind, "' when '", attr.type(),
                           "' is expected");
  }
  if (const int64_t amount = value.has_i() ? value.i() : length;
      attr.has_minimum() && amount < attr.minimum()) {
    return InvalidArgument(value.has_i() ? "Value" : "Length", " for attr '", attr.name(), "' of ",
                           amount, " must be at least minimum ", attr.minimum());
  }
  if (value.has_type()) return CheckType(attr, value.type());
  if (value.has_s()) return CheckString(attr, value.s());
  for (const int type : value.list().type()) RETURN_IF_ERROR(CheckType(attr, type));
  for (const std::string& text : value.list().s()) RETURN_IF_ERROR(CheckString(attr, text));
  return absl::OkStatus();
}

absl::Status ExpandArg(const tensorflow::NodeDef& node, const OpDef& signature,
                       const OpDef::ArgDef& arg, absl::InlinedVector<EdgeType, 2>& types) {
  // A function's signature comes from the client, and may name an attr that it does not have.
  const auto attr = [&](const std::string& name) -> const AttrValue& {
    const AttrValue* value = FindAttr(node, signature, name);
    return value != nullptr ? *value : AttrValue::default_instance();
  };
  const auto append = [&](int64_t count, int type) {
    if (count < 0 || count > kMaxNodeArity - static_cast<int64_t>(types.size())) {
      return InvalidArgument("The argument '", arg.name(), "' cannot have ", count,
                             " tensors: a node may have ", kMaxNodeArity);
    }
    if (type <= 0 || !tensorflow::DataType_IsValid(type)) {
      return InvalidArgument("The argument '", arg.name(), "' has no valid type");
    }
    types.insert(types.end(), count,
                 {static_cast<DataType>(type % kRefOffset), arg.is_ref() || type > kRefOffset});
    return absl::OkStatus();
  };
  if (!arg.type_list_attr().empty()) {
    for (const int type : attr(arg.type_list_attr()).list().type()) {
      RETURN_IF_ERROR(append(1, type));
    }
    return absl::OkStatus();
  }
  return append(arg.number_attr().empty() ? 1 : attr(arg.number_attr()).i(),
                arg.type_attr().empty() ? arg.type() : attr(arg.type_attr()).type());
}

}  // namespace

const AttrValue* FindAttr(const tensorflow::NodeDef& node, const OpDef& signature,
                          std::string_view name) {
  if (const auto own = node.attr().find(name); own != node.attr().end()) return &own->second;
  for (const OpDef::AttrDef& attr : signature.attr()) {
    if (attr.name() == name && attr.has_default_value()) return &attr.default_value();
  }
  return nullptr;
}

absl::StatusOr<NodeTypes> CheckNode(const tensorflow::NodeDef& node, const OpDef& signature) {
  for (const OpDef::AttrDef& attr : signature.attr()) {
    if (const auto own = node.attr().find(attr.name()); own != node.attr().end()) {
      RETURN_IF_ERROR(CheckAttr(attr, own->second));
    } else if (!attr.has_default_value()) {
      return InvalidArgument("NodeDef missing attr '", attr.name(), "' of op ", signature.name());
    }
  }
  NodeTypes types;
  for (const OpDef::ArgDef& arg : signature.input_arg()) {
    RETURN_IF_ERROR(ExpandArg(node, signature, arg, types.inputs));
  }
  for (const OpDef::ArgDef& arg : signature.output_arg()) {
    RETURN_IF_ERROR(ExpandArg(node, signature, arg, types.outputs));
  }
  return types;
}

}  // namespace tensord
