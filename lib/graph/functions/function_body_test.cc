#include "tensord/lib/graph/functions/function_body.h"

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/graph/ir/function_library.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

absl::StatusOr<FunctionBody> Instantiate(const std::string& text,
                                         const tensorflow::NameAttrList& attrs = {}) {
  FunctionLibrary library;
  RETURN_IF_ERROR(library.Add(ParseGraph(text).library()));
  tensorflow::NameAttrList function = attrs;
  function.set_name("F");
  return FunctionBody::Instantiate(function, library, TestOps());
}

TEST(FunctionBodyTest, SubstitutesAttrsAndExpandsLists) {
  tensorflow::NameAttrList attrs;
  (*attrs.mutable_attr())["T"].set_type(tensorflow::DT_INT64);
  ASSERT_OK_AND_ASSIGN(const FunctionBody body, Instantiate(R"(
      def F(xs: N * T) -> (sum: T; index: int32; last: T) {T: type; N: int = 3}
      unique = Unique(sum:sum) T=$T
      sum = AddN(xs) T=$T N=$N
      return sum:sum:0, unique:idx:0, xs:2)",
                                                            attrs));
  EXPECT_EQ(body.args.size(), 3);
  EXPECT_EQ(Expression(body.graph, "_retval_1"), "_Retval(Unique(AddN(_Arg, _Arg, _Arg)):1)");
  EXPECT_EQ(body.graph[body.results[0]].types.inputs[0].dtype, DataType::kInt64);
  EXPECT_EQ(body.ArgumentReturnedAs(0), -1);
  EXPECT_EQ(body.ArgumentReturnedAs(2), 2);
}

TEST(FunctionBodyTest, SideEffectsAreControlOutputsAndStatefulNodes) {
  ASSERT_OK_AND_ASSIGN(const FunctionBody body, Instantiate(R"(
      def F(v: resource; x: float) -> ()
      pure = Neg(x)
      wanted = Neg(x)
      assign = AssignVariableOp(v, x)
      return ^wanted)"));
  EXPECT_EQ(body.SideEffects(), (std::vector<NodeId>{3, 4}));
}

TEST(FunctionBodyTest, RejectsMalformedFunctions) {
  const std::string head = "def F(x: float) -> (y: float)\n";
  EXPECT_ERROR(Instantiate(""), kNotFound, "Function F is not defined");
  EXPECT_ERROR(Instantiate(head + "return"), kInvalidArgument, "Return y missing");
  EXPECT_ERROR(Instantiate(head + "return z"), kInvalidArgument, "Unknown node or argument 'z'");
  EXPECT_ERROR(Instantiate(head + "n = Neg(x)\nreturn n:y:1"), kInvalidArgument, "'n:y:1'");
  EXPECT_ERROR(Instantiate(head + "n = Neg(x)\nreturn n:z:0"), kInvalidArgument, "'n:z:0'");
  EXPECT_ERROR(Instantiate(head + "x = NoOp()\nreturn x"), kInvalidArgument, "not unique");
  EXPECT_ERROR(Instantiate(head + "n = Neg(x) T=$T\nreturn x"), kInvalidArgument, "attr 'T'");
  EXPECT_ERROR(Instantiate(head + "n = Neg(n:y:0)\nreturn x"), kInvalidArgument, "cycle");
  EXPECT_ERROR(Instantiate(head + "n = Rank(x)\nreturn n:output"), kInvalidArgument, "int32");
}

}  // namespace
}  // namespace tensord
