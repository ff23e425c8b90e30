#include "tensord/lib/kernels/nn/matmul_ops.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tensord/lib/kernels/nn/float_testing.h"

namespace tensord {
namespace {

Tensor Matrices(Shape batch, int64_t rows, int64_t columns, bool transposed) {
  batch.Append(transposed ? Shape{columns, rows} : Shape{rows, columns});
  return WholeFloats(batch);
}

TEST(MatMulOps, SmallAndLargeFloatProductsAgreeWithDoubleOnes) {
  KernelTester tester(RegisterMatMulOps);
  const std::pair<Shape, Shape> batches[] = {{{}, {}}, {{3}, {}}, {{2, 1}, {3}}};
  const Shape sizes[] = {{1, 1, 1},       {3, 0, 2},       {2, 3, 4},      {7, 9, 35},
                         {1, 300, 7},     {50, 35, 1},     {1, 35, 50},    {17, 33, 129},
                         {200, 190, 210}, {310, 200, 130}, {150, 400, 160}};
  for (const auto& [a_batch, b_batch] : batches) {
    for (const Shape& mkn : sizes) {
      for (int flags = 0; flags < 4; ++flags) {
        SCOPED_TRACE(absl::StrCat(a_batch, b_batch, mkn, flags));
        const bool adj_x = (flags & 1) != 0;
        const bool adj_y = (flags & 2) != 0;
        ExpectSameAsDouble(
            tester, "BatchMatMulV2",
            {Matrices(a_batch, mkn[0], mkn[1], adj_x), Matrices(b_batch, mkn[1], mkn[2], adj_y)},
            {{"adj_x", adj_x ? "true" : "false"}, {"adj_y", adj_y ? "true" : "false"}});
      }
    }
  }
}

TEST(MatMulOps, AppliesFusedOpsInOrder) {
  KernelTester tester(RegisterMatMulOps);
  const Tensor column = MakeTensor<float>({2, 1}, {1, -2});
  const Tensor row = MakeTensor<float>({1, 2}, {3, 4});
  ASSERT_OK_AND_ASSIGN(
      Tensor y, tester.RunOne("_FusedMatMul", {column, row, row, row},
                              {{"fused_ops", "['BiasAdd', 'Add', 'Relu']"}, {"num_args", "2"}}));
  EXPECT_EQ(ValuesOf<float>(y), (std::vector<float>{9, 12, 0, 0}));
  ASSERT_OK_AND_ASSIGN(
      y, tester.RunOne("_MklFusedBatchMatMulV2", {column, row, Tensor::Scalar(2.0F), column},
                       {{"fused_ops", "['Mul', 'Add']"}, {"num_args", "2"}}));
  EXPECT_EQ(ValuesOf<float>(y), (std::vector<float>{7, 9, -14, -18}));
}

TEST(MatMulOps, RefusesBadShapesAndFusions) {
  KernelTester tester(RegisterMatMulOps);
  const Tensor square = WholeFloats({2, 2});
  EXPECT_ERROR(tester.Run("MatMul", {square, WholeFloats({3, 2})}), kInvalidArgument,
               "size-incompatible");
  EXPECT_ERROR(tester.Run("BatchMatMulV2", {WholeFloats({2, 1, 1}), WholeFloats({3, 1, 1})}),
               kInvalidArgument, "batch dimensions");
  const auto fuse = [&](const char* ops) {
    return tester.Run("_FusedMatMul", {square, square, WholeFloats({3})},
                      {{"fused_ops", ops}, {"num_args", "1"}});
  };
  EXPECT_ERROR(fuse("['BiasAdd']"), kInvalidArgument, "each of 2 channels");
  EXPECT_ERROR(fuse("['Add']"), kInvalidArgument, "Incompatible shapes");
  EXPECT_ERROR(fuse("['BiasAdd', 'Add']"), kInvalidArgument, "take 2 arguments");
  EXPECT_ERROR(fuse("['Relu', 'BiasAdd']"), kUnimplemented, "after an activation");
}

}  // namespace
}  // namespace tensord
