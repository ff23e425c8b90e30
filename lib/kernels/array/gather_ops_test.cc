#include "tensord/lib/kernels/array/gather_ops.h"

#include <cstdint>
#include <memory>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/lib/framework/variable.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;
constexpr auto Ints = MakeTensor<int32_t>;

class GatherOpsTest : public testing::Test {
 protected:
  KernelTester tester_{RegisterGatherOps};
  const Tensor table_ = Ints({3, 2}, {0, 1, 10, 11, 20, 21});
};

TEST_F(GatherOpsTest, ReadsThroughReferencesAndKeepsNoShareOfTheTable) {
  const Tensor empty = Tensor::Scalar(std::make_shared<Variable>("table", DataType::kInt32));
  EXPECT_ERROR(tester_.Run("Gather", {empty, Ints({}, {0})}), kFailedPrecondition, "table");
  const auto variable = std::make_shared<Variable>("table", DataType::kInt32, Ints({3}, {2, 0, 1}));
  const Tensor reference = Tensor::Scalar(variable);
  ASSERT_OK_AND_ASSIGN(const Tensor rows,
                       tester_.RunOne("GatherV2", {reference, reference, Ints({}, {0})}));
  EXPECT_THAT(ValuesOf<int32_t>(rows), ElementsAre(1, 2, 0));
  const Tensor table = variable->Read(nullptr).value();
  EXPECT_NE(rows.data<void>(), table.data<void>());
}

TEST_F(GatherOpsTest, EachBatchHasItsOwnIndices) {
  ASSERT_OK_AND_ASSIGN(const Tensor picked,
                       tester_.RunOne("GatherV2", {table_, Ints({3}, {1, 0, 1}), Ints({}, {-1})},
                                      {{"batch_dims", "1"}}));
  EXPECT_THAT(ValuesOf<int32_t>(picked), ElementsAre(1, 10, 21));
}

TEST_F(GatherOpsTest, NamesTheIndexThatIsOutOfRange) {
  EXPECT_ERROR(tester_.Run("Gather", {table_, Ints({2, 2}, {0, 1, 3, -1})}), kInvalidArgument,
               "indices[1,0] = 3 is not in [0, 3)");
  EXPECT_ERROR(tester_.Run("GatherNd", {table_, Ints({2, 2}, {0, 1, 1, 2})}), kInvalidArgument,
               "indices[1] = [1, 2] does not index into param shape [3,2]");
}

}  // namespace
}  // namespace tensord
