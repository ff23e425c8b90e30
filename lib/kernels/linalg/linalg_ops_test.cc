#include "tensord/lib/kernels/linalg/linalg_ops.h"

#include <cstdint>
#include <limits>

#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

Tensor Zeros(const Shape& shape) { return MakeTensor<float>(shape, {}); }

TEST(LinalgOps, EinsumRefusesMalformedEquations) {
  KernelTester tester(RegisterLinalgOps);
  for (const char* equation :
       {"'ij'", "'i.j->i'", "'......->'", "'i,j,k->'", "'ij->k'", "'i,j->'"}) {
    EXPECT_ERROR(tester.Run("Einsum", {Zeros({2, 2})}, {{"equation", equation}}), kInvalidArgument,
                 "")
        << equation;
  }
}

TEST(LinalgOps, EinsumThatOnlyRenamesCopiesNothing) {
  KernelTester tester(RegisterLinalgOps);
  const Tensor x = Zeros({2, 1, 3});
  ASSERT_OK_AND_ASSIGN(const Tensor y, tester.RunOne("Einsum", {x}, {{"equation", "'abc->bac'"}}));
  EXPECT_EQ(y.shape(), (Shape{1, 2, 3}));
  EXPECT_EQ(y.data(), x.data());
}

TEST(LinalgOps, HugeEmptyBatchesTakeNoTime) {
  KernelTester tester(RegisterLinalgOps);
  const Tensor empty = Zeros({int64_t{1} << 50, 0, 0});
  for (const char* op : {"Cholesky", "Qr", "Svd", "MatrixInverse", "MatrixDiagPart"}) {
    EXPECT_OK(tester.Run(op, {empty})) << op;
  }
}

TEST(LinalgOps, MatrixDiagChecksTheSizeOfItsResult) {
  KernelTester tester(RegisterLinalgOps);
  const Tensor unknown = Tensor::Scalar(-1);
  const Tensor far = Tensor::Scalar(std::numeric_limits<int32_t>::min());
  const auto run = [&](const Tensor& diagonal) {
    return tester.Run("MatrixDiagV3", {diagonal, far, unknown, unknown, Zeros({})});
  };
  EXPECT_ERROR(run(Zeros({0, std::numeric_limits<int64_t>::max()})), kInvalidArgument, "too long");
  EXPECT_FALSE(run(Zeros({9, 1})).ok());
}

TEST(LinalgOps, ACancelledStepFactorsNoMoreMatrices) {
  KernelTester tester(RegisterLinalgOps);
  tester.step().cancellation.Cancel(Cancelled("gone"));
  EXPECT_ERROR(tester.Run("Qr", {Zeros({4, 2, 2})}), kCancelled, "gone");
}

}  // namespace
}  // namespace tensord
