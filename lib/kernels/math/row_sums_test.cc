#include "tensord/lib/kernels/math/row_sums.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

// Small whole numbers, whose sums are exact.
template <typename T>
std::vector<T> RandomNumbers(int64_t count, int lowest, int highest) {
  std::minstd_rand random(count + highest);
  std::vector<T> values(count);
  for (T& value : values) value = std::uniform_int_distribution(lowest, highest)(random);
  return values;
}

class RowSumsTest : public testing::Test {
 protected:
  static constexpr int kRows = 50;

  void ExpectPlainSums(int64_t width, int64_t num_terms, int num_sums, bool is_sorted) {
    SCOPED_TRACE(absl::StrCat(num_terms, " terms of ", width, is_sorted ? ", sorted" : ""));
    const std::vector<float> rows = RandomNumbers<float>(kRows * width, -9, 9);
    const std::vector<float> factors = RandomNumbers<float>(num_terms, -2, 2);
    const std::vector<int64_t> picks = RandomNumbers<int64_t>(num_terms, 0, kRows - 1);
    std::vector<int32_t> targets = RandomNumbers<int32_t>(num_terms, -1, num_sums - 1);
    if (is_sorted) std::sort(targets.begin(), targets.end());
    std::vector<float> expected(num_sums * width);
    for (int64_t i = 0; i < num_terms; ++i) {
      for (int64_t j = 0; j < width && targets[i] >= 0; ++j) {
        expected[targets[i] * width + j] += factors[i] * rows[picks[i] * width + j];
      }
    }
    std::vector<const float*> addresses(kRows);
    for (int row = 0; row < kRows; ++row) addresses[row] = &rows[row * width];
    const Tensor target_list = Tensor::Vector<int32_t>(targets);
    const Tensor pick_list = Tensor::Vector<int64_t>(picks);
    for (const FloatRows from : {FloatRows{rows.data()}, FloatRows{nullptr, addresses.data()}}) {
      Tensor sums = MakeTensor<float>({num_sums, width}, std::vector<float>(expected.size(), NAN));
      ASSERT_OK(SumRows(from, {target_list, &pick_list, factors.data(), is_sorted}, sums, pool_));
      EXPECT_EQ(ValuesOf<float>(sums), expected);
    }
  }

  ThreadPool pool_{4};
};

TEST_F(RowSumsTest, AgreesWithThePlainLoopAroundTheLaneCount) {
  for (const int64_t width : {1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 37}) {
    for (const int64_t num_terms : {0, 1, 600}) {
      for (const bool is_sorted : {false, true}) ExpectPlainSums(width, num_terms, 400, is_sorted);
    }
  }
}

TEST_F(RowSumsTest, ThreadsShareTheSums) {
  for (const bool is_sorted : {false, true}) {
    ExpectPlainSums(64, 25'000, 1001, is_sorted);
    ExpectPlainSums(64, 25'000, 2, is_sorted);
  }
  ExpectPlainSums(1, 100'000, 1001, /*is_sorted=*/true);
}

TEST_F(RowSumsTest, SumsInPlace) {
  Tensor rows = MakeTensor<float>({6, 2}, {1, 2, 10, 20, 3, 4, 30, 40, 100, 200, 300, 400});
  SumRowsInPlace({0, 1, 0, 1, 2, 2}, rows);
  EXPECT_EQ(ValuesOf<float>(rows.Rows(0, 3)), std::vector<float>({4, 6, 40, 60, 400, 600}));
}

}  // namespace
}  // namespace tensord
