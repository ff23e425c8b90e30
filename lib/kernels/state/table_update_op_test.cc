#include "tensord/lib/kernels/state/table_update_op.h"

#include <thread>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/kernels/state/assign_ops.h"
#include "tensord/lib/kernels/state/variable_ops.h"
#include "tensord/lib/kernels/state/variable_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

// So large that a sparse update keeps changed rows while there is a reader.
constexpr int32_t kRows = 300'000;

class TableUpdateOpTest : public testing::Test {
 protected:
  TableUpdateOpTest() {
    const Tensor zeros = Tensor::Zeros(DataType::kFloat, {kRows}).value();
    EXPECT_OK(tester_.Run("AssignVariableOp", {table_, zeros.Clone().value()}));
  }

  absl::StatusOr<Tensor> Update(const char* ops, const char* arguments, float factor = 1) {
    return tester_.RunOne(
        "_UpdateTables",
        {table_, Floats({1, 2, 4}), Ints({5, 9, 5}), Tensor::Scalar(kRows), Tensor::Scalar(factor)},
        {{"T", "DT_FLOAT"}, {"ops", ops}, {"arguments", arguments}});
  }
  // The first touches two rows, and the second passes over all.
  bool AddGradient() {
    return Update("['UnsortedSegmentSum', 'AssignAddVariableOp']", "[1, 2, 3, 0, -1]")
        ->scalar<bool>();
  }
  bool AddOne() {
    return Update("['ReadVariableOp', 'AddV2', 'AssignVariableOp']", "[0, -1, 4, 0, -2]")
        ->scalar<bool>();
  }
  Tensor Read() {
    return tester_.RunOne("ReadVariableOp", {table_}, {{"dtype", "DT_FLOAT"}}).value();
  }

  KernelTester tester_{RegisterTableUpdateOp, RegisterAssignOps, RegisterVariableOps};
  const Tensor table_ = HandleTo(tester_.device(), "table");
};

TEST_F(TableUpdateOpTest, AMalformedFormulaIsRefused) {
  const std::pair<const char*, const char*> formulas[] = {
      {"[]", "[]"},
      {"['ReadVariableOp']", "[]"},
      {"['ReadVariableOp']", "[1]"},
      {"['ReadVariableOp']", "[5]"},
      {"['ReadVariableOp']", "[0, 0]"},
      {"['AssignVariableOp']", "[0, -1]"},
      {"['AssignVariableOp']", "[0, -9223372036854775808]"},
      {"['AssignVariableOp', 'Neg']", "[0, 4, -1]"},
      {"['ReadVariableOp', 'Less']", "[0, -1, 4]"},
      {"['ReadVariableOp', 'MatMul']", "[0, -1, 4]"},
      {"['ResourceScatterAdd']", "[0, 1, 2]"},
  };
  for (const auto& [ops, arguments] : formulas) {
    EXPECT_TRUE(absl::IsInvalidArgument(Update(ops, arguments).status())) << ops << arguments;
  }
}

TEST_F(TableUpdateOpTest, AValueThatHasBeenReadNeverChanges) {
  ASSERT_TRUE(AddGradient());
  const Tensor first = Read();
  ASSERT_TRUE(AddGradient());
  ASSERT_TRUE(AddOne());
  EXPECT_EQ(first.data<float>()[5], 5);
  EXPECT_EQ(first.data<float>()[6], 0);
  EXPECT_EQ(Read().data<float>()[5], 11);
  EXPECT_EQ(Read().data<float>()[6], 1);
}

TEST_F(TableUpdateOpTest, NoUpdateOfManyThreadsIsLost) {
  constexpr int kThreads = 8;
  constexpr int kTurns = 20;
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&] {
      for (int turn = 0; turn < kTurns; ++turn) EXPECT_TRUE(AddGradient());
      EXPECT_TRUE(AddOne());
    });
  }
  for (std::thread& thread : threads) thread.join();
  const Tensor value = Read();
  EXPECT_EQ(value.data<float>()[5], kThreads * (5 * kTurns + 1));
  EXPECT_EQ(value.data<float>()[9], kThreads * (2 * kTurns + 1));
  EXPECT_EQ(value.data<float>()[kRows - 1], kThreads);
}

}  // namespace
}  // namespace tensord
