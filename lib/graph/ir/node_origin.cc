#include "tensord/lib/graph/ir/node_origin.h"

#include <utility>

#include "absl/strings/match.h"
#include "tensord/lib/framework/unknown_field.h"
#include "tensord/protobuf/node_debug_info.pb.h"

namespace tensord {
namespace {

using tensorflow::NodeDebugInfo;
using tensorflow::NodeDef;

constexpr int kDebugInfoField = 6;
constexpr std::string_view kNodeTag = "{{node ";

// It names at least one node.
NodeDebugInfo OriginOf(const NodeDef& node) {
  auto origin = ParseUnknownField<NodeDebugInfo>(node, kDebugInfoField);
  if (origin.original_node_names().empty()) origin.add_original_node_names(node.name());
  return origin;
}

void SetOrigin(NodeDef& node, const NodeDebugInfo& origin) {
  node.mutable_unknown_fields()->DeleteByNumber(kDebugInfoField);
  node.mutable_unknown_fields()->AddLengthDelimited(kDebugInfoField, origin.SerializeAsString());
}

std::string FunctionTag(std::string_view function) {
  return absl::StrCat("{{function_node ", function, "}}");
}

}  // namespace

void Rename(NodeDef& node, std::string name) {
  InheritOrigin(node, node);
  node.set_name(std::move(name));
}

void RecordOrigin(NodeDef& node, std::string_view function, std::string_view outer_call) {
  NodeDebugInfo origin = OriginOf(node);
  while (origin.original_func_names_size() < origin.original_node_names_size()) {
    origin.add_original_func_names(function);
  }
  if (!outer_call.empty()) origin.add_original_node_names(outer_call);
  SetOrigin(node, origin);
}

void InheritOrigin(NodeDef& node, const NodeDef& source) { SetOrigin(node, OriginOf(source)); }

std::string TagOf(const NodeDef& node) {
  const NodeDebugInfo origin = OriginOf(node);
  std::string tag;
  for (int i = 0; i < origin.original_node_names_size(); ++i) {
    if (i > 0) tag += ", ";
    if (i < origin.original_func_names_size()) tag += FunctionTag(origin.original_func_names(i));
    absl::StrAppend(&tag, kNodeTag, origin.original_node_names(i), "}}");
  }
  return tag;
}

absl::Status AtNode(const absl::Status& error, const NodeDef& node) {
  return error.ok() ? error : WithSuffix(error, absl::StrCat("\n\t [[", TagOf(node), "]]"));
}

absl::Status AtNodeOfFunction(const absl::Status& error, const NodeDef& node) {
  if (!absl::StrContains(error.message(), kNodeTag)) return AtNode(error, node);
  return WithSuffix(error, absl::StrCat("\n\t [[", OriginOf(node).original_node_names(0), "]]"));
}

absl::Status InFunction(const absl::Status& error, std::string_view function) {
  if (!absl::StrContains(error.message(), kNodeTag)) return error;
  const std::string tag = FunctionTag(function) + " ";
  // Recursion would bury the cause under tags.
  return absl::StrContains(error.message(), tag) ? error : WithPrefix(tag, error);
}

}  // namespace tensord
