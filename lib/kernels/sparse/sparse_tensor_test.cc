#include "tensord/lib/kernels/sparse/sparse_tensor.h"

#include <cstdint>
#include <limits>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

// The values count from 1.
SparseTensor Matrix(const std::vector<int64_t>& indices, const Shape& shape) {
  const auto size = static_cast<int64_t>(indices.size() / 2);
  return SparseTensor::Make(MakeTensor<int64_t>({size, 2}, indices),
                            MakeTensor<int32_t>({size}, {1, 2, 3}), shape)
      .value();
}

TEST(SparseTensor, RefusesPartsThatDisagree) {
  const Tensor indices = MakeTensor<int64_t>({2, 2}, {});
  const Tensor values = MakeTensor<float>({2}, {});
  EXPECT_TRUE(SparseTensor::Make(indices, values, Shape{1, 1}).ok());
  EXPECT_FALSE(SparseTensor::Make(indices, values, Shape{1}).ok());
  EXPECT_FALSE(SparseTensor::Make(indices, values.Rows(0, 1), Shape{1, 1}).ok());
  EXPECT_FALSE(SparseTensor::Make(indices, values, values).ok());
  EXPECT_FALSE(SparseTensor::Make(MakeTensor<float>({2, 2}, {}), values, Shape{1, 1}).ok());
}

TEST(SparseTensor, NamesTheIndexThatIsNotCanonical) {
  const auto problem = [](const std::vector<int64_t>& indices) {
    return Matrix(indices, {2, 3}).CheckCanonical().ToString();
  };
  EXPECT_EQ(problem({0, 2, 1, 0}), "OK");
  EXPECT_THAT(problem({0, 2, 1, 3}), HasSubstr("indices[1] = [1,3] is out of bounds"));
  EXPECT_THAT(problem({-1, 0}), HasSubstr("indices[0] = [-1,0] is out of bounds"));
  EXPECT_THAT(problem({1, 0, 0, 2}), HasSubstr("indices[1] = [0,2] is out of order"));
  EXPECT_THAT(problem({1, 0, 1, 0}), HasSubstr("indices[1] = [1,0] is repeated"));
}

TEST(SparseTensor, MayHaveMoreElementsThanAnInt64Counts) {
  const SparseTensor hashed = Matrix({5, kHuge - 1}, {8, kHuge});
  EXPECT_TRUE(hashed.CheckBounds().ok());
  EXPECT_THAT(hashed.CheckDenseSize().ToString(), HasSubstr("overflow"));
}

TEST(SparseTensor, NoIndexIsWithinANegativeDimension) {
  EXPECT_FALSE(Matrix({0, 0}, {1, -1}).CheckBounds().ok());
}

TEST(SparseTensor, WritesNothingIfAnIndexIsOutOfBounds) {
  Tensor dense = MakeTensor<int32_t>({2, 2}, {});
  EXPECT_FALSE(Matrix({0, 0, 0, 2}, {2, 2}).WriteTo(dense).ok());
  EXPECT_THAT(ValuesOf<int32_t>(dense), ElementsAre(0, 0, 0, 0));
  EXPECT_TRUE(Matrix({1, 0, 0, 1, 1, 0}, {2, 2}).WriteTo(dense).ok());
  EXPECT_THAT(ValuesOf<int32_t>(dense), ElementsAre(0, 2, 3, 0));
}

}  // namespace
}  // namespace tensord
