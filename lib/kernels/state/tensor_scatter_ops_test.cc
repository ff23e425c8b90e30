#include "tensord/lib/kernels/state/tensor_scatter_ops.h"

#include <cstdint>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;
constexpr auto Ints = MakeTensor<int32_t>;

class TensorScatterOpsTest : public testing::Test {
 protected:
  KernelTester tester_{RegisterTensorScatterOps};
  const Tensor table_ = Ints({3, 2}, {0, 1, 10, 11, 20, 21});
};

TEST_F(TensorScatterOpsTest, ScatterAddsRepeatedIndices) {
  ASSERT_OK_AND_ASSIGN(
      const Tensor sums,
      tester_.RunOne("ScatterNd", {Ints({3, 1}, {2, 0, 2}), Ints({3}, {1, 2, 4}), Ints({1}, {3})}));
  EXPECT_THAT(ValuesOf<int32_t>(sums), ElementsAre(2, 0, 5));
}

TEST_F(TensorScatterOpsTest, TensorScatterLeavesASharedInputAlone) {
  ASSERT_OK_AND_ASSIGN(
      const Tensor updated,
      tester_.RunOne("TensorScatterUpdate", {table_, Ints({1, 1}, {1}), Ints({1, 2}, {7, 8})}));
  EXPECT_THAT(ValuesOf<int32_t>(updated), ElementsAre(0, 1, 7, 8, 20, 21));
  EXPECT_THAT(ValuesOf<int32_t>(table_), ElementsAre(0, 1, 10, 11, 20, 21));
}

}  // namespace
}  // namespace tensord
