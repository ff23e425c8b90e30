#include "tensord/lib/graph/ir/function_library.h"

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

tensorflow::FunctionDefLibrary Functions() {
  return ParseGraph(R"(
      def Outer(x: float) -> (y: float)
      call = PartitionedCall(x) Tin=[DT_FLOAT] Tout=[DT_FLOAT] f=Recursive
      return call:output:0
      def Recursive(x: float) -> (y: float)
      again = Recursive(x)
      return again:y:0
      def Gradient(x: float) -> (y: float)
      return x)")
      .library();
}

TEST(FunctionLibraryTest, ReachableFollowsOpsAttrsAndGradients) {
  FunctionLibrary library;
  ASSERT_OK(library.Add(Functions()));
  EXPECT_EQ(library.Reachable({"Outer", "Neg"}).function_size(), 2);

  tensorflow::FunctionDefLibrary more;
  more.add_gradient()->set_function_name("Recursive");
  more.mutable_gradient(0)->set_gradient_func("Gradient");
  ASSERT_OK(library.Add(more));
  EXPECT_EQ(library.Reachable({"Outer"}).function_size(), 3);
  EXPECT_EQ(library.Reachable({"Outer"}).gradient_size(), 1);
}

TEST(FunctionLibraryTest, ANameHasOneDefinition) {
  FunctionLibrary library;
  ASSERT_OK(library.Add(Functions()));
  EXPECT_OK(library.Add(Functions()));
  EXPECT_ERROR(
      library.Add(ParseGraph("def New() -> ()\nreturn\ndef Outer() -> ()\nreturn").library()),
      kInvalidArgument, "Cannot add function 'Outer'");
  EXPECT_EQ(library.Find("New"), nullptr);
}

TEST(FunctionLibraryTest, ACopyDoesNotSeeLaterChanges) {
  FunctionLibrary library;
  ASSERT_OK(library.Add(Functions()));
  const FunctionLibrary copy = library;
  library.Remove("Outer");
  EXPECT_EQ(library.Find("Outer"), nullptr);
  EXPECT_NE(copy.Find("Outer"), nullptr);
}

}  // namespace
}  // namespace tensord
