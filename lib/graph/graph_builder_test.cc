#include "tensord/lib/graph/graph_builder.h"

#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/custom_op.h"
#include "tensord/lib/framework/op_signature.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using Node = GraphBuilder::Node;

struct Nothing {
  absl::Status operator()(Context& /*context*/) const { return absl::OkStatus(); }
};
constexpr char kPairs[] = "Pairs(a: N * T; b: N * U) -> (y: U) {N: int; T: type; U: type}";
TENSORD_REGISTER_OP(Nothing, kPairs);

class GraphBuilderTest : public testing::Test {
 protected:
  tensorflow::NodeDef Last() const { return *g_.Build().value().node().rbegin(); }

  // Whether the last node has that attr, which is in the syntax of ParseAttrValue.
  testing::AssertionResult Has(const char* attr, const char* kind, const char* text) const {
    const tensorflow::NodeDef node = Last();
    if (node.attr().contains(attr) && node.attr().at(attr).SerializeAsString() ==
                                          ParseAttrValue(kind, text).value().SerializeAsString()) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << node.DebugString();
  }

  GraphBuilder g_;
  const Node real_ = g_.Placeholder("real", DataType::kFloat, Shape{-1, 2});
  const Node index_ = g_.Const(int64_t{0}).Named("index");
};

TEST_F(GraphBuilderTest, WritesInputsUnderTheirFinalNames) {
  const Node halves = g_.Op("Split", {g_.Const(0), real_}).Attr("num_split", 2);
  const Node sum = g_.Op("AddV2", {halves, halves.output(1)}).After({index_}).On("/job:ps");
  halves.Named("halves");
  EXPECT_EQ(absl::StrJoin(Last().input(), " "), "halves halves:1 ^index");
  EXPECT_EQ(Last().name(), sum.name());
  EXPECT_EQ(Last().device(), "/job:ps");
}

TEST_F(GraphBuilderTest, InfersTypesAndCounts) {
  const Node joined = g_.Op("ConcatV2", {real_, real_, real_, index_});
  EXPECT_TRUE(Has("N", "int", "3"));
  EXPECT_TRUE(Has("Tidx", "type", "DT_INT64"));
  g_.Op("IdentityN", {g_.Op("Cast", {joined}).Attr("DstT", DataType::kBool), joined});
  EXPECT_TRUE(Has("T", "list(type)", "[DT_BOOL, DT_FLOAT]"));
}

TEST_F(GraphBuilderTest, KnowsLinkedAndDeclaredOps) {
  g_.Declare(kPairs);
  g_.Op("Pairs", {real_, real_, index_, index_});
  EXPECT_TRUE(Has("N", "int", "2"));
  EXPECT_TRUE(Has("U", "type", "DT_INT64"));
  g_.Declare("Lists(a: N * float; b: M * float) -> () {N: int; M: int}");
  const Node lists = g_.Op("Lists", {real_, real_, real_});
  EXPECT_ERROR(g_.Build(), kInvalidArgument, "set the attr 'N' or 'M'");
  lists.Attr("M", 1);
  EXPECT_TRUE(Has("N", "int", "2"));
}

TEST_F(GraphBuilderTest, WritesEachKindOfAttr) {
  const Node node = g_.Op("NoOp");
  const auto set = [&](const auto& value) { node.Attr("_a", value); };
  set(true);
  EXPECT_TRUE(Has("_a", "bool", "true"));
  set(0.5);
  EXPECT_TRUE(Has("_a", "float", "0.5"));
  set("text");
  EXPECT_TRUE(Has("_a", "string", "'text'"));
  set(PartialShape());
  EXPECT_TRUE(Has("_a", "shape", "<unknown_rank: true>"));
  set(Tensor::Scalar<std::string>("x"));
  EXPECT_TRUE(Has("_a", "tensor", "<dtype: DT_STRING tensor_shape <> string_val: 'x'>"));
  set(std::vector<bool>{true, false});
  EXPECT_TRUE(Has("_a", "list(bool)", "[true, false]"));
  set(std::vector<int>());
  EXPECT_TRUE(Has("_a", "list(int)", "[]"));
  node.Attr("_a", {1, 2});
  EXPECT_TRUE(Has("_a", "list(int)", "[1, 2]"));
  node.Attr("_a", {"a", "bc"});
  EXPECT_TRUE(Has("_a", "list(string)", "['a', 'bc']"));
  node.Attr("_a", {DataType::kHalf});
  EXPECT_TRUE(Has("_a", "list(type)", "[DT_HALF]"));
  node.Attr("_a", {Shape{2}, Shape()});
  EXPECT_TRUE(Has("_a", "list(shape)", "[<dim <size: 2>>, <>]"));
}

TEST_F(GraphBuilderTest, IntegersServeForFloats) {
  g_.Op("LeakyRelu", {real_}).Attr("alpha", 2);
  EXPECT_TRUE(Has("alpha", "float", "2"));
  g_.Op("Bucketize", {real_}).Attr("boundaries", {1, 2});
  EXPECT_TRUE(Has("boundaries", "list(float)", "[1, 2]"));
}

TEST_F(GraphBuilderTest, LeavesOutWhatASessionHas) {
  const int num_built = g_.Build().value().node_size();
  g_.Op("Neg", {real_});
  ASSERT_OK_AND_ASSIGN(const tensorflow::GraphDef extension, g_.Build(num_built));
  ASSERT_EQ(extension.node_size(), 1);
  EXPECT_EQ(extension.node(0).input(0), "real");
}

TEST_F(GraphBuilderTest, ReportsEveryMistakeButNotWhatFollowsFromOne) {
  GraphBuilder other;
  g_.Declare("Neg(x: float) -> ()");
  g_.Op("Neg", {g_.Op("Negate", {real_}).Named("a")});
  g_.Op("AddV2", {real_, index_}).Named("b");
  g_.Op("AddV2", {real_}).Named("c");
  g_.Op("Neg", {real_, real_}).Named("d");
  g_.Op("Neg", {real_.output(1)}).Named("e");
  g_.Op("Neg", {real_}).Attr("t", DataType::kFloat).Named("f");
  g_.Op("Neg", {real_}).Attr("T", DataType::kDouble).Named("g");
  g_.Op("Cast", {real_}).Named("h");
  g_.Op("Assign", {real_, real_}).Named("i");
  g_.Op("Neg", {other.Const(1)}).Named("j");
  g_.Const(Tensor()).Named("k");
  g_.Op("NoOp").Named("real");
  EXPECT_EQ(g_.Build().status(), InvalidArgument(R"(The op Neg exists already
Node 'a' (Negate): Unknown op. Link or declare a custom one
Node 'b' (AddV2): Want float as input 1, got int64
Node 'c' (AddV2): The input 'y' is missing
Node 'd' (Neg): Want 1 inputs, got 2
Node 'e' (Neg): The node 'real' has no output 1
Node 'f' (Neg): The op has no attr 't'
Node 'g' (Neg): Want double as input 0, got float
Node 'h' (Cast): NodeDef missing attr 'DstT' of op Cast
Node 'i' (Assign): Want a reference variable as input 0, got a value
Node 'j' (Neg): An input belongs to another builder
Node 'k' (Const): The attr 'value': The tensor has no value
Node 'real' (NoOp): The name is taken)"));
}

}  // namespace
}  // namespace tensord
