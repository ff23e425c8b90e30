// Compares the vector code, on each instruction set that this CPU has, with the plain double loops.
#include "tensord/lib/kernels/math/float_simd.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/kernels/math/formulas.h"
#include "tensord/lib/kernels/math/simd_targets.h"
// After simd_targets.h.
#include "hwy/targets.h"

namespace tensord {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kSlope = 0.25;
constexpr float kUntouched = 77;

class FloatSimdTest : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

std::vector<float> Samples(int seed) {
  std::vector<float> samples = {0,          -0.f,      1,          -1,   0.5,  -2.5,  6,
                                1e-20,      -1e-7,     20,         -20,  80,   -80,   200,
                                -200,       1e6,       -1e10,      1e18, 88.7, 88.75, 1.00390625,
                                1.01171875, kInfinity, -kInfinity, kNan};
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, 3);
  while (samples.size() < 500) samples.push_back(normal(random));
  return samples;
}

testing::AssertionResult IsClose(float got, double exact, double absolute) {
  const auto want = static_cast<float>(exact);
  const bool is_close =
      std::isfinite(want) && std::abs(got - exact) <= absolute + 1e-6 * std::abs(exact);
  if (is_close || got == want || (std::isnan(got) && std::isnan(want)))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "got " << got << ", want " << exact;
}

bool IsPredicate(std::string_view op) {
  return FindFormula(op) != nullptr && FindFormula(op)->is_predicate;
}

void RunOnDoubles(std::string_view op, const std::vector<float>& xs, const std::vector<float>& ys,
                  void* out) {
  const std::vector<double> x(xs.begin(), xs.end());
  const std::vector<double> y(ys.begin(), ys.end());
  FindMapping(op, DataType::kDouble)
      .row({{x.data(), y.data()}, out, static_cast<int64_t>(x.size()), kSlope});
}

std::vector<double> Exact(std::string_view op, const std::vector<float>& xs,
                          const std::vector<float>& ys) {
  std::vector<double> out(xs.size());
  if (FindFormula(op) != nullptr) {
    RunOnDoubles(op, xs, ys, out.data());
    return out;
  }
  for (size_t i = 0; i < xs.size(); ++i) {  // The forms of Gelu are not ops.
    const double x = xs[i];
    const double cubic = std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x);
    out[i] = x / 2 * (op == "GeluExact" ? std::erfc(-x * M_SQRT1_2) : 1 + std::tanh(cubic));
  }
  return out;
}

// These subtract nearly equal numbers, as stock does, or are compared with a formula that does.
bool Cancels(std::string_view op) {
  return op == "Elu" || op == "Selu" || op == "TanhGrad" || op == "SeluGrad" || op == "Sin" ||
         op == "Cos" || op == "Erfc" || op == "GeluExact" || op == "GeluApproximate";
}

TEST_P(FloatSimdTest, RowsAreAccurateOnTheWholeNumberLine) {
  const std::vector<float> x = Samples(1);
  for (const FloatSimd::NamedRow& named : FloatSimd::Get().rows) {
    for (const int shift : {0, 1, 2, 30}) {
      std::vector<float> y = Samples(2);
      y.insert(y.begin(), shift, 3);
      if (IsPredicate(named.op)) {
        std::vector<uint8_t> got(x.size());
        std::vector<uint8_t> want(x.size());
        named.row({{x.data(), y.data()}, got.data(), static_cast<int64_t>(x.size())});
        RunOnDoubles(named.op, x, y, want.data());
        EXPECT_EQ(got, want) << named.op;
        continue;
      }
      std::vector<float> out(x.size());
      named.row({{x.data(), y.data()}, out.data(), static_cast<int64_t>(x.size()), kSlope});
      const std::vector<double> exact = Exact(named.op, x, y);
      for (size_t i = 0; i < x.size(); ++i) {
        // A float intermediate overflows sooner than a double.
        if (named.op == "SoftplusGrad" && y[i] < -88) continue;
        EXPECT_TRUE(IsClose(out[i], exact[i], Cancels(named.op) ? 4e-7 : 1e-37))
            << named.op << "(" << x[i] << ", " << y[i] << ")";
      }
    }
  }
}

TEST_P(FloatSimdTest, WholePowersAreAccurate) {
  const std::vector<float> x = Samples(1);
  for (int exponent = -1; exponent <= 4; ++exponent) {
    const std::vector<float> y(x.size(), static_cast<float>(exponent));
    std::vector<float> out(x.size());
    FloatSimd::Get().FindRow("Pow")(
        {{x.data(), y.data()}, out.data(), static_cast<int64_t>(x.size())});
    for (size_t i = 0; i < x.size(); ++i) {
      EXPECT_TRUE(IsClose(out[i], std::pow(x[i], exponent), 1e-37)) << x[i] << " ^ " << exponent;
    }
  }
}

TEST_P(FloatSimdTest, RowsWorkInPlaceAndStopAtTheirEnd) {
  const RowFunction add = FloatSimd::Get().FindRow("AddV2");
  for (int64_t size = 0; size < 70; ++size) {
    std::vector<float> data(size + 20, kUntouched);
    add({{data.data() + 1, data.data() + 1}, data.data() + 1, size});
    for (int64_t i = 0; i < data.size(); ++i) {
      ASSERT_EQ(data[i], i >= 1 && i <= size ? 2 * kUntouched : kUntouched) << size;
    }
  }
}

TEST_P(FloatSimdTest, FoldsSeeEveryElement) {
  const FloatSimd& simd = FloatSimd::Get();
  for (const int64_t size : {1, 3, 4, 8, 15, 16, 17, 63, 64, 65, 150}) {
    for (int64_t at = 0; at < size; ++at) {
      std::vector<float> x(size, -2);
      const auto fold = [&](FoldFunction function, float special) {
        x[at] = special;
        float result = 0;
        function(x.data(), 1, size, &result);
        return result;
      };
      ASSERT_EQ(fold(simd.FindFold("AddV2"), 5), 5 - 2 * (size - 1));
      ASSERT_EQ(fold(simd.sum_of_squares, 5), 25 + 4 * (size - 1));
      ASSERT_EQ(fold(simd.FindFold("Maximum"), -1), -1);
      ASSERT_EQ(fold(simd.FindFold("Minimum"), -3), -3);
      ASSERT_TRUE(std::isnan(fold(simd.FindFold("Maximum"), kNan)));
      ASSERT_TRUE(std::isnan(fold(simd.FindFold("Minimum"), kNan)));
    }
  }
}

TEST_P(FloatSimdTest, SoftmaxDoesNotOverflow) {
  for (const int64_t size : {1, 7, 16, 37}) {
    std::vector<float> x(size, 999);
    x.back() = 1000;
    const ExpSum<float> total = FloatSimd::Get().softmax(x.data(), size, x.data());
    EXPECT_EQ(total.max, 1000);
    EXPECT_TRUE(IsClose(total.sum, 1 + (size - 1) / M_E, 0));
    EXPECT_TRUE(IsClose(x.back(), 1 / total.sum, 0));
  }
}

template <typename Narrow>
void ExpectRoundTrip(RowFunction shorten, RowFunction widen) {
  const std::vector<float> x = Samples(3);
  const auto size = static_cast<int64_t>(x.size());
  std::vector<Narrow> narrow(size);
  std::vector<float> back(size);
  shorten({{x.data()}, narrow.data(), size});
  widen({{narrow.data()}, back.data(), size});
  for (int64_t i = 0; i < size; ++i) EXPECT_TRUE(IsClose(back[i], Narrow(x[i]), 0)) << x[i];
}

TEST_P(FloatSimdTest, ShortFloatsRoundAsTheScalarTypesDo) {
  ExpectRoundTrip<Half>(FloatSimd::Get().to_half, FloatSimd::Get().from_half);
  ExpectRoundTrip<BFloat16>(FloatSimd::Get().to_bfloat16, FloatSimd::Get().from_bfloat16);
}

INSTANTIATE_TEST_SUITE_P(Targets, FloatSimdTest,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& info) { return hwy::TargetName(info.param); });

}  // namespace
}  // namespace tensord
