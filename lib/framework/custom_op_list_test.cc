#include "tensord/lib/framework/custom_op_list.h"

#include <deque>

#include "gtest/gtest.h"
#include "tensord/lib/framework/custom_op.h"
#include "tensord/platform/status_testing.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {
namespace {

struct Same {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& x) const { return x; }
};

struct Later {
  void operator()(Context& /*context*/, Done done) const { done(absl::OkStatus()); }
};

TENSORD_REGISTER_OP(Same, "Same(x: T) -> (y: T) {T: type}", Types<float, int32_t>());
TENSORD_REGISTER_OP(Later, "Later() -> () stateful");

class CustomOpTest : public testing::Test {
 protected:
  absl::Status Add(std::string_view signature, std::optional<TypeSet> types = std::nullopt) {
    return added_.emplace_back(CustomOp::Of<Same>("my_op.cc", 7, signature, types)).AddTo(ops_);
  }

  absl::Status HasKernel(const char* op, tensorflow::DataType dtype) const {
    tensorflow::NodeDef node;
    node.set_op(op);
    (*node.mutable_attr())["T"].set_type(dtype);
    return ops_.HasKernel(node);
  }

  std::deque<CustomOp> added_;
  OpRegistry ops_;
};

TEST_F(CustomOpTest, TheMacroLinksASignatureAndAKernelForTheListedTypes) {
  for (const CustomOp& op : LinkedCustomOps()) ASSERT_OK(op.AddTo(ops_));
  EXPECT_EQ(ops_.OpsWithKernels(), (std::vector<std::string_view>{"Later", "Same"}));
  EXPECT_TRUE(ops_.FindSignature("Later")->is_stateful());
  EXPECT_OK(HasKernel("Same", tensorflow::DT_INT32));
  EXPECT_ERROR(HasKernel("Same", tensorflow::DT_DOUBLE), kNotFound, "T=double");
}

TEST_F(CustomOpTest, AStockOpTakesOneKernelByItsNameAlone) {
  EXPECT_ERROR(Add("Cholesky(x: float) -> (y: float)"), kAlreadyExists, "its name alone");
  ASSERT_OK(Add("Cholesky"));
  EXPECT_OK(HasKernel("Cholesky", tensorflow::DT_FLOAT));
  EXPECT_ERROR(Add("Cholesky"), kAlreadyExists, "has a kernel already");
}

TEST_F(CustomOpTest, ASecondOpOfOneNameIsRefusedWithItsPlace) {
  ASSERT_OK(Add("Mine(x: float) -> (y: float)"));
  EXPECT_ERROR(Add("Mine(x: int32) -> (y: int32)"), kAlreadyExists,
               "my_op.cc:7: Cannot register the op Mine: ");
}

TEST_F(CustomOpTest, ABadRegistrationSaysWhatIsWrongAndAddsNothing) {
  const std::pair<const char*, const char*> cases[] = {
      {"Bad", "needs a signature"},
      {"", "needs a signature"},
      {"Bad(x: float)", "Want a signature like"},
      {"Bad(x: float, z: float) -> (y: float)", "Cannot read the argument"},
      {"Bad(x: T) -> (y: T)", "neither a type nor an attr"},
      {"Bad(x: float) -> (y: float) statefull", "Unknown flag"},
      {"Bad(x: float) -> (y: float) {k: integer}", "unknown kind 'integer'"},
      {"Bad(x: float) -> (y: float) {k: int; k: int}", "declared twice"},
      {"Bad(x: float; z: N * float) -> (y: float)", "needs an attr 'N: int'"},
      {"Bad(x: float) -> (y: k) {k: int}", "must be a type"},
      {"Bad() -> (y: float)", "takes 1 inputs, but the signature promises 0"},
      {"Bad(x: N * float) -> (y: float) {N: int}", "promises 0"},
      {"Bad(x: float) -> ()", "returns one output, but the signature has 0"},
      {"Qr", "the signature has 2"},
  };
  for (const auto& [signature, error] : cases)
    EXPECT_ERROR(Add(signature), kInvalidArgument, error);
  EXPECT_ERROR(Add("Bad(x: float) -> (y: float)", kFloatTypes), kInvalidArgument, "'T: type'");
  EXPECT_EQ(ops_.FindSignature("Bad"), nullptr);
  EXPECT_TRUE(ops_.OpsWithKernels().empty());
}

}  // namespace
}  // namespace tensord
