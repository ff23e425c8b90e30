#include "tensord/lib/kernels/nn/large_gemm.h"

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tensord/lib/kernels/nn/small_gemm.h"
#include "tensord/lib/kernels/nn/thin_gemm.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

// Their sums are exact in any order.
std::vector<float> SmallWholeNumbers(int64_t count) {
  std::minstd_rand random(count);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 7) - 3;
  return values;
}

std::vector<float> PlainProduct(const GemmShape& shape, const std::vector<float>& a,
                                const std::vector<float>& b) {
  const auto [m, n, k, transpose_a, transpose_b] = shape;
  std::vector<float> c(m * n);
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t p = 0; p < k; ++p) {
      const float factor = a[transpose_a ? p * m + i : i * k + p];
      for (int64_t j = 0; j < n; ++j) {
        c[i * n + j] += factor * b[transpose_b ? j * k + p : p * n + j];
      }
    }
  }
  return c;
}

// Sides of 512 and 1024 are padded, and the odd ones leave partial strips and panels.
TEST(LargeGemmTest, AgreesWithThePlainLoopHoweverItIsCut) {
  ThreadPool pool(4);
  const int64_t sizes[][3] = {{1024, 45, 300}, {45, 1024, 300}, {512, 512, 130},
                              {601, 512, 129}, {401, 99, 7},    {100, 90, 600}};
  for (const auto& [m, n, k] : sizes) {
    const std::vector<float> a = SmallWholeNumbers(m * k);
    const std::vector<float> b = SmallWholeNumbers(k * n);
    for (int flags = 0; flags < 4; ++flags) {
      const GemmShape shape = {m, n, k, (flags & 1) != 0, (flags & 2) != 0};
      const std::vector<float> expected = PlainProduct(shape, a, b);
      for (int threads = 1; threads <= pool.num_threads(); ++threads) {
        SCOPED_TRACE(absl::StrCat(m, " x ", n, " x ", k, ", flags ", flags, ", threads ", threads));
        std::vector<float> c(m * n, NAN);
        ASSERT_OK(LargeGemm({&pool, threads}, shape, a.data(), b.data(), c.data()));
        EXPECT_TRUE(c == expected);
      }
    }
  }
}

TEST(ThinGemmTest, AgreesWithThePlainLoopAroundTheSizesOfAVectorAndABand) {
  ThreadPool pool(4);
  const int64_t sizes[][2] = {{32, 32}, {33, 47}, {1031, 41}, {2113, 777}, {65, 9001}};
  for (const auto& [m, k] : sizes) {
    for (int64_t n = 2; n <= 4; ++n) {
      const std::vector<float> a = SmallWholeNumbers(m * k);
      const std::vector<float> b = SmallWholeNumbers(k * n);
      for (int flags = 0; flags < 4; ++flags) {
        const GemmShape shape = {m, n, k, (flags & 1) != 0, (flags & 2) != 0};
        ASSERT_TRUE(IsThin(shape));
        std::vector<float> c(m * n, NAN);
        ASSERT_OK(ThinGemm(pool, shape, a.data(), b.data(), c.data()));
        EXPECT_EQ(c, PlainProduct(shape, a, b)) << m << " x " << n << " x " << k << ", " << flags;
      }
    }
  }
}

TEST(SmallGemmTest, AgreesWithThePlainLoopAroundTheSizeOfATile) {
  for (const int64_t m : {1, 5, 6, 13}) {
    for (const int64_t n : {1, 2, 3, 7, 8, 9, 15, 16, 17, 27, 33}) {
      for (const int64_t k : {1, 3, 4, 27}) {
        const std::vector<float> a = SmallWholeNumbers(m * k);
        const std::vector<float> b = SmallWholeNumbers(k * n);
        for (int flags = 0; flags < 4; ++flags) {
          const GemmShape shape = {m, n, k, (flags & 1) != 0, (flags & 2) != 0};
          ASSERT_TRUE(IsSmall(shape));
          std::vector<float> c(m * n, NAN);
          SmallGemm(shape, a.data(), b.data(), c.data());
          EXPECT_EQ(c, PlainProduct(shape, a, b)) << m << " x " << n << " x " << k << ", " << flags;
        }
      }
    }
  }
}

}  // namespace
}  // namespace tensord
