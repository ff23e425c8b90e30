#include "tensord/lib/framework/op_registry.h"

#include <string_view>
#include <vector>

#include "absl/strings/strip.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {
namespace {

constexpr const char* kStockSignatures[] = {
#include "stock_signatures.inc"
};

struct Immediate {
  absl::Status operator()(Context& /*context*/) const { return absl::OkStatus(); }
};

struct Waiting {
  void operator()(Context& /*context*/, Done done) const { done(absl::OkStatus()); }
};

tensorflow::NodeDef Node(std::string_view op, tensorflow::DataType dtype) {
  tensorflow::NodeDef node;
  node.set_op(op);
  (*node.mutable_attr())["T"].set_type(dtype);
  return node;
}

TEST(OpRegistryTest, FindsAndParsesEveryStockSignature) {
  const OpRegistry ops;
  for (const std::string_view row : kStockSignatures) {
    const std::string_view name = row.substr(0, row.find('('));
    const tensorflow::OpDef* signature = ops.FindSignature(name);
    ASSERT_NE(signature, nullptr) << row;
    EXPECT_EQ(signature->name(), name);
  }
  for (const std::string_view name : {"", "Ad", "Add(", "zzz"}) {
    EXPECT_EQ(ops.FindSignature(name), nullptr) << name;
  }
}

TEST(OpRegistryTest, DeclaresOnlyNewOps) {
  OpRegistry ops;
  EXPECT_OK(ops.Declare("Mine(x: float) -> ()"));
  EXPECT_EQ(ops.FindSignature("Mine")->input_arg_size(), 1);
  EXPECT_ERROR(ops.Declare("Mine() -> ()"), kAlreadyExists, "Mine");
  EXPECT_ERROR(ops.Declare("Neg() -> ()"), kAlreadyExists, "Neg");
}

// The first is run by the second's kernel, which trusts its signature.
TEST(OpRegistryTest, AnExperimentalOpHasTheArgumentsOfItsSuccessor) {
  const OpRegistry ops;
  const auto arguments = [](const tensorflow::OpDef& signature) {
    tensorflow::OpDef only;
    *only.mutable_input_arg() = signature.input_arg();
    *only.mutable_output_arg() = signature.output_arg();
    return only.SerializeAsString();
  };
  int num_pairs = 0;
  for (std::string_view row : kStockSignatures) {
    const std::string_view name = row.substr(0, row.find('('));
    if (!absl::ConsumePrefix(&row, "Experimental")) continue;
    const tensorflow::OpDef* successor = ops.FindSignature(row.substr(0, row.find('(')));
    ASSERT_NE(successor, nullptr) << name;
    EXPECT_EQ(arguments(*ops.FindSignature(name)), arguments(*successor)) << name;
    ++num_pairs;
  }
  EXPECT_GT(num_pairs, 30);
}

TEST(OpRegistryTest, OnlyAStockOpGetsTheKernelOfItsSuccessor) {
  OpRegistry ops;
  ops.Add<Immediate>("IteratorGetDevice").Add<Immediate>("Abs");
  EXPECT_OK(ops.Declare("ExperimentalAbs() -> ()"));
  const auto node = [](std::string_view op) { return Node(op, tensorflow::DT_FLOAT); };
  EXPECT_OK(ops.CreateKernel(node("ExperimentalIteratorGetDevice"), Device()).status());
  EXPECT_ERROR(ops.HasKernel(node("ExperimentalAbs")), kNotFound, "ExperimentalAbs");
  EXPECT_ERROR(ops.HasKernel(node("ExperimentalSqlDataset")), kNotFound, "ExperimentalSql");
}

TEST(OpRegistryTest, UsesTheFirstKernelThatFits) {
  OpRegistry ops;
  ops.Add<Waiting>("Neg", kFullFloatTypes).Add<Immediate>("Neg", kRealTypes).Add<Immediate>("Abs");
  const Device device;
  EXPECT_TRUE(
      ops.CreateKernel(Node("Neg", tensorflow::DT_FLOAT), device).value()->traits().is_async);
  EXPECT_FALSE(
      ops.CreateKernel(Node("Neg", tensorflow::DT_HALF), device).value()->traits().is_async);
  EXPECT_ERROR(ops.HasKernel(Node("Neg", tensorflow::DT_COMPLEX64)), kNotFound, "T=complex64");
  EXPECT_ERROR(ops.HasKernel(Node("Exp", tensorflow::DT_FLOAT)), kNotFound, "Exp");
  EXPECT_EQ(ops.OpsWithKernels(), (std::vector<std::string_view>{"Abs", "Neg"}));
}

}  // namespace
}  // namespace tensord
