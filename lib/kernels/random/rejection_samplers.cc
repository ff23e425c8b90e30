#include "tensord/lib/kernels/random/rejection_samplers.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tensord/lib/kernels/random/variates.h"

namespace tensord {
namespace {

// Hands out the two values of each block, the last first.
template <auto kConvert>
class Buffered {
 public:
  explicit Buffered(Philox& philox) : philox_(philox) {}

  double operator()() {
    if (left_ == 0) {
      values_ = kConvert(philox_.Next().data());
      left_ = values_.size();
    }
    return values_[--left_];
  }

 private:
  Philox& philox_;
  std::array<double, kPerBlock<double>> values_ = {};
  size_t left_ = 0;
};
using UniformDraws = Buffered<Uniforms<double>>;
using NormalDraws = Buffered<Normals<double>>;

double LogFactorial(double k) {
  int sign = 0;  // std::lgamma would write it to a global.
  return lgamma_r(k + 1, &sign);
}

// How far log(k!) exceeds Stirling's formula.
double StirlingCorrection(double k) {
  if (k <= 9) {
    k = std::floor(k);
    return LogFactorial(k) - (k + 0.5) * std::log(k + 1) + (k + 1) - 0.5 * std::log(2 * M_PI);
  }
  const double square = (k + 1) * (k + 1);
  return (1.0 / 12 - (1.0 / 360 - 1.0 / 1260 / square) / square) / (k + 1);
}

// A candidate of Hormann's transformed rejection (1993), whose names these are. The hat function
// has the constants `a` and `b`, and is centred on zero.
struct HatPoint {
  HatPoint(UniformDraws& uniform, double a, double b)
      : u(uniform() - 0.5),
        v(uniform()),
        us(0.5 - std::abs(u)),
        offset((2 * a / us + b) * u),
        slope(a / (us * us) + b) {}

  // Whether it lies in the box that is wholly under the distribution.
  bool IsSqueezed(double box_height) const { return us >= 0.07 && v <= box_height; }

  double u;
  double v;
  double us;
  double offset;
  double slope;
};

}  // namespace

// Marsaglia and Tsang (2000). A sample for alpha < 1 is scaled down from one for alpha + 1.
double SampleGamma(Philox philox, double alpha) {
  UniformDraws uniform(philox);
  NormalDraws normal(philox);
  if (alpha == 1) return -std::log1p(-uniform());
  const double d = alpha + (alpha < 1 ? 2.0 / 3 : -1.0 / 3);
  const double c = 1.0 / 3 / std::sqrt(d);
  while (true) {
    const double x = normal();
    const double root = 1 + c * x;
    if (root <= 0) continue;
    const double v = root * root * root;
    const double u = uniform();
    if (u < 1 - 0.0331 * (x * x) * (x * x) ||
        std::log(u) < 0.5 * x * x + d * (1 - v + std::log(v))) {
      return alpha < 1 ? d * v * std::pow(uniform(), 1 / alpha) : d * v;
    }
  }
}

double SamplePoisson(Philox philox, double rate, double largest) {
  UniformDraws uniform(philox);
  if (rate < 10) {  // Counts the arrivals in one unit of time.
    const double threshold = std::exp(-rate);
    int arrivals = 0;
    double product = uniform();
    for (; product > threshold; ++arrivals) product *= uniform();
    return arrivals;
  }
  if (!std::isfinite(rate)) return rate;
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = -0.059 + 0.02483 * b;
  const double hat_area = 1.1239 + 1.1328 / (b - 3.4);
  constexpr int kMaxAttempts = 256;  // Only a rate far beyond `largest` needs more than a few.
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    const HatPoint point(uniform, a, b);
    const double k = std::floor(point.offset + rate + 0.43);
    if (k > largest) continue;
    if (point.IsSqueezed(0.9277 - 3.6224 / (b - 2))) return k;
    if (k < 0 || (point.us < 0.013 && point.v > point.us)) continue;
    if (std::log(point.v * hat_area / point.slope) <= k * std::log(rate) - rate - LogFactorial(k)) {
      return k;
    }
  }
  return std::min(std::floor(rate), largest);
}

// Adds up the geometric waits between successes.
double SampleSmallBinomial(Philox philox, double count, double p) {
  UniformDraws uniform(philox);
  double trials = 0;
  for (int successes = 0;; ++successes) {
    trials += std::ceil(std::log(uniform()) / std::log1p(-p));
    if (trials > count) return successes;
  }
}

double SampleLargeBinomial(Philox philox, double count, double p) {
  UniformDraws uniform(philox);
  const double deviation = std::sqrt(count * p * (1 - p));
  const double b = 1.15 + 2.53 * deviation;
  const double a = -0.0873 + 0.0248 * b + 0.01 * p;
  const double hat_area = (2.83 + 5.1 / b) * deviation;
  const double odds = p / (1 - p);
  const double mode = std::floor((count + 1) * p);
  while (true) {
    const HatPoint point(uniform, a, b);
    const double k = std::floor(point.offset + (count * p + 0.5));
    if (point.IsSqueezed(0.92 - 4.2 / b)) return k;
    if (k < 0 || k > count) continue;
    const double log_ratio_to_mode =
        (mode + 0.5) * std::log((mode + 1) / (odds * (count - mode + 1))) +
        (count + 1) * std::log((count - mode + 1) / (count - k + 1)) +
        (k + 0.5) * std::log(odds * (count - k + 1) / (k + 1)) + StirlingCorrection(mode) +
        StirlingCorrection(count - mode) - StirlingCorrection(k) - StirlingCorrection(count - k);
    if (std::log(point.v * hat_area / point.slope) <= log_ratio_to_mode) return k;
  }
}

}  // namespace tensord
