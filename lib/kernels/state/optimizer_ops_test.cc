#include "tensord/lib/kernels/state/optimizer_ops.h"

#include <string_view>
#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/kernels/state/variable_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using testing::ElementsAre;

class OptimizerOps : public testing::Test {
 protected:
  absl::Status Momentum(const Tensor& var, const Tensor& accum, const Tensor& grad) {
    return tester_.Run("ApplyMomentum", {var, accum, one_, grad, zero_}).status();
  }
  absl::Status SparseAdagrad(const Tensor& grad, const Tensor& indices) {
    return tester_.Run("SparseApplyAdagrad", {var_, slot_, one_, grad, indices}).status();
  }

  KernelTester tester_{RegisterOptimizerOps};
  const Tensor zero_ = Tensor::Scalar(0.0F);
  const Tensor one_ = Tensor::Scalar(1.0F);
  const Tensor var_ = RefTo(Floats({10, 20}));
  const Tensor slot_ = RefTo(Floats({0, 0}));
};

TEST_F(OptimizerOps, RegistersOnlyOpsThatStockHas) {
  OpRegistry ops;
  RegisterOptimizerOps(ops);
  for (const std::string_view op : ops.OpsWithKernels())
    EXPECT_NE(ops.FindSignature(op), nullptr) << op;
}

TEST_F(OptimizerOps, APickedUpdateChecksWhatItStandsFor) {
  const auto apply = [&](const char* op, const Tensor& picks) {
    return tester_.Run("_SparseApplyPicked", {var_, slot_, one_, Floats({-3, 5}), Ints({0}), picks},
                       {{"op", op},
                        {"T", "DT_FLOAT"},
                        {"num_refs", "2"},
                        {"Tinputs", "[DT_FLOAT, DT_FLOAT, DT_INT32]"}});
  };
  const Tensor second = Ints({1});
  for (const char* op : {"'SparseApplyFtrl'", "'ApplyAdagrad'", "'Add'"}) {
    EXPECT_ERROR(apply(op, second), kInvalidArgument, "not those of a sparse optimizer op");
  }
  const char* const adagrad = "'SparseApplyAdagrad'";
  EXPECT_ERROR(apply(adagrad, Ints({2})), kInvalidArgument, "not in [0, 2)");
  EXPECT_ERROR(apply(adagrad, Ints({1, 1})), kInvalidArgument, "Want a grad");
  ASSERT_OK(apply(adagrad, second));
  EXPECT_THAT(ValuesOf<float>(ValueBehind(slot_)), ElementsAre(25, 0));
}

TEST_F(OptimizerOps, OnlyAHeldValueMovesToAFreshBuffer) {
  const Tensor held = ValueBehind(var_);
  const void* const slot_buffer = ValueBehind(slot_).data();
  ASSERT_OK(Momentum(var_, slot_, Floats({1, 2})));
  EXPECT_THAT(ValuesOf<float>(held), ElementsAre(10, 20));
  EXPECT_THAT(ValuesOf<float>(ValueBehind(var_)), ElementsAre(9, 18));
  EXPECT_EQ(ValueBehind(slot_).data<void>(), slot_buffer);
}

TEST_F(OptimizerOps, AVariableMayBeItsOwnSlot) {
  // The slot is written last, and with no momentum it becomes the gradient.
  EXPECT_OK(Momentum(var_, var_, ValueBehind(var_)));
  EXPECT_THAT(ValuesOf<float>(ValueBehind(var_)), ElementsAre(10, 20));
  EXPECT_OK(Momentum(var_, var_, Floats({1, 2})));
  EXPECT_THAT(ValuesOf<float>(ValueBehind(var_)), ElementsAre(1, 2));
}

TEST_F(OptimizerOps, OppositeArgumentOrdersNeitherDeadlockNorLoseUpdates) {
  const Tensor other = RefTo(Floats({0, 0}));
  const auto train = [&](const Tensor& first, const Tensor& second) {
    for (int i = 0; i < 300; ++i) {
      // With a zero rate this only adds the squared gradient to the second.
      EXPECT_OK(tester_.Run("ApplyAdagradV2", {first, second, zero_, one_, Floats({1, 2})}));
    }
  };
  std::thread thread([&] { train(slot_, other); });
  train(other, slot_);
  thread.join();
  EXPECT_THAT(ValuesOf<float>(ValueBehind(slot_)), ElementsAre(300, 1200));
  EXPECT_THAT(ValuesOf<float>(ValueBehind(other)), ElementsAre(300, 1200));
}

TEST_F(OptimizerOps, BadInputChangesNothing) {
  EXPECT_ERROR(Momentum(var_, slot_, Floats({1})), kInvalidArgument, "[2] [1]");
  EXPECT_ERROR(Momentum(var_, RefTo(Floats({1})), Floats({1, 2})), kInvalidArgument, "[2] [1]");
  EXPECT_ERROR(tester_.Run("ApplyGradientDescent", {var_, Floats({}), Floats({1, 2})}),
               kInvalidArgument, "lr is not a scalar");
  EXPECT_ERROR(SparseAdagrad(Floats({1, 1}), Ints({0, 2})), kInvalidArgument, "= 2 is not in");
  EXPECT_ERROR(SparseAdagrad(Floats({1}), Ints({0, 1})), kInvalidArgument, "grad of shape [2]");
  EXPECT_THAT(ValuesOf<float>(ValueBehind(var_)), ElementsAre(10, 20));
}

}  // namespace
}  // namespace tensord
