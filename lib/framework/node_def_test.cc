#include "tensord/lib/framework/node_def.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/op_signature.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

constexpr std::string_view kSignature =
    "Op(v: Ref(T); xs: N * int32) -> (ys: L) {T: type; N: int >= 1 = 1; "
    "L: list(type) in [DT_BOOL, DT_HALF] = []; mode: string in ['a', 'b'] = 'a'; "
    "sizes: list(int) >= 2 = [1, 1]}";

struct Attr {
  std::string name;
  std::string_view kind;
  std::string_view value;
};

// The node's types, as "float& int32 -> bool". T is float unless `attrs` says otherwise.
absl::StatusOr<std::string> Check(const std::vector<Attr>& attrs) {
  tensorflow::NodeDef node;
  (*node.mutable_attr())["T"].set_type(tensorflow::DT_FLOAT);
  for (const Attr& attr : attrs) {
    ASSIGN_OR_RETURN((*node.mutable_attr())[attr.name], ParseAttrValue(attr.kind, attr.value));
  }
  ASSIGN_OR_RETURN(const NodeTypes types, CheckNode(node, ParseOpSignature(kSignature).value()));
  std::string text;
  for (const EdgeType& in : types.inputs) absl::StrAppend(&text, in.dtype, in.is_ref ? "& " : " ");
  text += "->";
  for (const EdgeType& out : types.outputs) absl::StrAppend(&text, " ", out.dtype);
  return text;
}

TEST(NodeDefTest, UsesDefaultsAndIgnoresOtherAttrs) {
  EXPECT_EQ(Check({{"_class", "int", "1"}, {"L", "list(int)", "[]"}}).value(), "float& int32 ->");
}

TEST(NodeDefTest, ExpandsLists) {
  EXPECT_EQ(Check({{"N", "int", "2"}, {"L", "list(type)", "[DT_HALF, DT_BOOL]"}}).value(),
            "float& int32 int32 -> half bool");
}

TEST(NodeDefTest, RefusesBadAttrs) {
  const std::pair<Attr, std::string_view> cases[] = {
      {{"T", "int", "1"}, "'T' has type 'int' when 'type'"},
      {{"T", "list(type)", "[]"}, "'T' has type 'list'"},
      {{"T", "type", "DT_INVALID"}, "'T' of invalid"},
      {{"T", "type", "63"}, "'T'"},
      {{"T", "type", "DT_FLOAT_REF"}, "'T' of float_ref"},
      {{"N", "int", "0"}, "at least minimum 1"},
      {{"N", "int", "4000000000"}, "cannot have 4000000000 tensors"},
      {{"L", "list(type)", "[DT_BOOL, DT_FLOAT]"}, "'L' of float"},
      {{"mode", "string", "'c'"}, "'mode' of \"c\""},
      {{"sizes", "list(int)", "[7]"}, "Length for attr 'sizes' of 1"},
  };
  for (const auto& [attr, cause] : cases) EXPECT_ERROR(Check({attr}), kInvalidArgument, cause);
}

TEST(NodeDefTest, RefusesAMissingAttr) {
  tensorflow::OpDef signature = ParseOpSignature(kSignature).value();
  const tensorflow::NodeDef node;
  EXPECT_ERROR(CheckNode(node, signature), kInvalidArgument, "missing attr 'T'");
  signature.clear_attr();
  EXPECT_ERROR(CheckNode(node, signature), kInvalidArgument, "'v' has no valid type");
}

}  // namespace
}  // namespace tensord
