#include "tensord/lib/kernels/lists/list_ops.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/lib/kernels/lists/list_conversion_ops.h"
#include "tensord/lib/kernels/lists/variant_arithmetic.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;

Tensor Int(int32_t value) { return Tensor::Scalar(value); }

class ListOpsTest : public testing::Test {
 protected:
  Tensor Reserve(int32_t size) {
    return tester_.RunOne("TensorListReserve", {Int(-1), Int(size)}, of_ints_).value();
  }
  Tensor Set(Tensor list, int32_t index, int32_t value) {
    std::vector<Tensor> inputs = {Tensor(), Int(index), Int(value)};
    inputs[0] = std::move(list);
    return tester_.RunOne("TensorListSetItem", std::move(inputs)).value();
  }
  std::vector<int32_t> Items(const Tensor& list) {
    return ValuesOf<int32_t>(tester_.RunOne("TensorListStack", {list, Int(-1)}, of_ints_).value());
  }
  static const VariantValue* Address(const Tensor& list) {
    return list.scalar<Variant>().value().get();
  }

  KernelTester tester_{RegisterListOps, RegisterListConversionOps};
  const KernelTester::AttrTexts of_ints_ = {{"element_dtype", "DT_INT32"}};
};

TEST_F(ListOpsTest, AnUnsharedListChangesInPlace) {
  Tensor list = Reserve(2);
  const VariantValue* before = Address(list);
  list = Set(std::move(list), 1, 7);
  EXPECT_EQ(Address(list), before);
  EXPECT_THAT(Items(list), ElementsAre(0, 7));
}

TEST_F(ListOpsTest, ASharedListDoesNotChange) {
  const Tensor list = Set(Reserve(2), 0, 1);
  EXPECT_THAT(Items(Set(list, 1, 2)), ElementsAre(1, 2));
  EXPECT_THAT(Items(Set(list.Clone().value(), 1, 3)), ElementsAre(1, 3));
  EXPECT_THAT(Items(list), ElementsAre(1, 0));
}

TEST_F(ListOpsTest, ListsAddItemByItem) {
  const Tensor a = Set(Set(Reserve(3), 0, 1), 1, 2);
  ASSERT_OK_AND_ASSIGN(const Tensor sum,
                       AddVariants(*tester_.step().pool, a, Set(Reserve(3), 1, 5)));
  EXPECT_THAT(Items(sum), ElementsAre(1, 7, 0));
  EXPECT_THAT(Items(ZerosLike(sum).value()), ElementsAre(0, 0, 0));
  EXPECT_ERROR(AddVariants(*tester_.step().pool, a, Reserve(2)), kInvalidArgument, "3 and 2");
}

TEST_F(ListOpsTest, ReadsAreChecked) {
  const auto get = [&](const Tensor& list, int32_t index, const char* dtype) {
    return tester_.Run("TensorListGetItem", {list, Int(index), Int(-1)},
                       {{"element_dtype", dtype}});
  };
  EXPECT_ERROR(get(Reserve(1), -1, "DT_INT32"), kInvalidArgument, "access element -1");
  EXPECT_ERROR(get(Reserve(1), 0, "DT_INT32"), kInvalidArgument, "not fully defined");
  EXPECT_ERROR(get(Reserve(1), 0, "DT_FLOAT"), kInvalidArgument, "Invalid data types");
  EXPECT_ERROR(get(Tensor::Scalar(Variant()), 0, "DT_INT32"), kInvalidArgument, "does not hold");
}

}  // namespace
}  // namespace tensord
