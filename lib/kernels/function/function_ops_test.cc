#include "tensord/lib/kernels/function/function_ops.h"

#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/executor/executor_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

constexpr char kLibrary[] = R"(
  def Same(n) -> (n)
  def Twice(n) -> (sum)
    sum = AddV2(n, n)
  def Pair(n) -> (n, n)
  def Sum(a, b) -> (sum)
    sum = AddV2(a, b)
  def Next(n) -> (sum)
    one = Int() value=1
    sum = AddV2(n, one)
  def Below3000(n) -> (less:bool)
    limit = Int() value=3000
    less = Less(n, limit)
  def Climb(n) -> (top)
    limit = Int() value=1000
    less = Less(n, limit)
    top = If(less, n) Tcond=DT_BOOL then_branch=<name:'ClimbOn'> else_branch=<name:'Same'>
  def ClimbOn(n) -> (top)
    next = Next(n)
    top = Climb(next)
  def Fork(n) -> (sum)
    left = Fork(n)
    right = Fork(left)
    other = Fork(n)
    sum = AddV2(right, other)
  def Broken(n) -> (sum)
    stuck = Hang(n)
    bad = Fail(n)
    sum = AddV2(stuck, bad)
)";

class FunctionOpsTest : public testing::Test {
 protected:
  FunctionOpsTest() { RegisterFunctionOps(tester_.ops()); }

  // `nodes` make `call` from `x`.
  static std::string GraphOf(std::string_view nodes) {
    return absl::StrCat("x = Feed()\n y = Fetch(call)\n", nodes, kLibrary);
  }

  absl::StatusOr<int> Run(std::string_view nodes, int x) {
    ASSIGN_OR_RETURN(auto values, tester_.Run(GraphOf(nodes), {{"x", x}}));
    return values["y"];
  }

  ExecutorTester tester_;
};

TEST_F(FunctionOpsTest, EachOpCallsTheRightFunctions) {
  constexpr char kIf[] = "call = If(x, x) then_branch=<name:'Twice'> else_branch=<name:'Next'>";
  constexpr char kCase[] =
      "call = Case(x, x) branches=[<name:'Next'>,<name:'Same'>,<name:'Twice'>]";
  constexpr char kWhile[] = "call = While(x) cond=<name:'Below3000'> body=<name:'Next'>";
  const struct {
    const char* nodes;
    int x;
    int expected;
  } cases[] = {
      {"call = Twice(x)", 4, 8},
      {"call = PartitionedCall(x) f=<name:'Next'>", 4, 5},
      {kIf, 4, 8},
      {kIf, 0, 1},
      {kCase, 0, 1},
      {kCase, 1, 1},
      {kCase, -5, -10},
      {kWhile, 0, 3000},
      {kWhile, 5000, 5000},
      {"z = Int() value=0\n d = Int() value=-2\n call = For(x, z, d, z) body=<name:'Sum'>", 5, 9},
      {"call = Climb(x)", 0, 1000},
  };
  for (const auto& [nodes, x, expected] : cases) {
    EXPECT_EQ(Run(nodes, x), absl::StatusOr<int>(expected)) << nodes;
  }
}

TEST_F(FunctionOpsTest, MismatchedCallsFailClearly) {
  EXPECT_ERROR(Run("call = PartitionedCall(x) f=<name:'Absent'>", 1), kNotFound, "Absent");
  EXPECT_ERROR(Run("call = PartitionedCall(x) f=<name:'Sum'>", 1), kInvalidArgument,
               "takes 2 arguments");
  EXPECT_ERROR(Run("call = PartitionedCall(x) f=<name:'Pair'>", 1), kInvalidArgument,
               "returns 2 values");
  EXPECT_ERROR(Run("call = PartitionedCall(x) f=<name:'Below3000'>", 1), kInternal, "type bool");
  EXPECT_ERROR(Run("call = While(x) cond=<name:'Pair'> body=<name:'Next'>", 1), kInvalidArgument,
               "one value");
  EXPECT_ERROR(Run("call = While(x) cond=<name:'Same'> body=<name:'Below3000'>", 1),
               kInvalidArgument, "must be int32");
  EXPECT_ERROR(Run("z = Int() value=0\n call = For(z, x, z, x) body=<name:'Sum'>", 1),
               kInvalidArgument, "delta");
}

TEST_F(FunctionOpsTest, ErrorEndsTheFunctionsWaitsAndNamesTheNodeAndTheCall) {
  EXPECT_ERROR(Run("call = Broken(x)", 1), kOutOfRange, "{{node bad}}]]\n\t [[{{node call}}]]");
}

TEST_F(FunctionOpsTest, RecursionWithoutABaseCaseIsCutShortEvenIfItBranches) {
  ASSERT_OK_AND_ASSIGN(const auto executor, tester_.Create(GraphOf("call = Fork(x)")));
  TestStep step;
  step.Start(*executor, {{"x", 1}});
  const absl::Status status = step.Wait();
  EXPECT_ERROR(status, kResourceExhausted, "Too many nested");
  EXPECT_LT(status.message().size(), 2000);
}

TEST_F(FunctionOpsTest, EndlessWhileCanBeCancelled) {
  ASSERT_OK_AND_ASSIGN(
      const auto executor,
      tester_.Create(GraphOf("call = While(x) cond=<name:'Same'> body=<name:'Same'>")));
  TestStep step;
  step.Start(*executor, {{"x", 1}});
  step.options.cancellation.Cancel(Cancelled("enough"));
  EXPECT_EQ(step.Wait(), Cancelled("enough"));
}

}  // namespace
}  // namespace tensord
