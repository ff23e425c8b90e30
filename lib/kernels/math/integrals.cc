#include "tensord/lib/kernels/math/integrals.h"

#include <cmath>
#include <complex>
#include <limits>

namespace tensord {
namespace {

using Complex = std::complex<double>;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kNegligible = 1e-17;

// The sum of w^n / (n! (2n + 1)), which times x is the integral of exp(w t^2 / x^2) from 0 to x.
template <typename T>
T GaussianSeries(T w) {
  T sum = 1;
  T power = 1;
  for (double n = 1; std::abs(power) > kNegligible * std::abs(sum); ++n) {
    power *= w / n;
    sum += power / (2 * n + 1);
  }
  return sum;
}

// 1 + 1 / x + (1 + step) / x^2 + (1 + step) (1 + 2 step) / x^3 + ... diverges, so it stops at its
// least term.
double AsymptoticSeries(double x, int step) {
  double sum = 1;
  double term = 1;
  for (int factor = 1; factor < x && term > kNegligible; factor += step) {
    term *= factor / x;
    sum += term;
  }
  return sum;
}

// Both integrals, as the real and the imaginary part.
Complex Fresnel(double x) {
  constexpr double kSeriesLimit = 2;
  constexpr double kConstantFrom = 1e16;
  if (std::isnan(x)) return {kNaN, kNaN};
  if (std::abs(x) <= kSeriesLimit) return x * GaussianSeries(Complex(0, M_PI_2 * x * x));
  const Complex limit = std::copysign(0.5, x) * Complex(1, 1);
  if (std::abs(x) > kConstantFrom) return limit;
  // They are limit * (1 - erfc(z)), and erfc has a continued fraction.
  const Complex z = std::abs(x) / M_2_SQRTPI * Complex(1, -1);
  Complex fraction = z;
  for (int n = 8 + static_cast<int>(300 / (x * x)); n > 0; --n) fraction = z + n / 2.0 / fraction;
  // The square's rounding error is kept, since whole turns drop out of the phase.
  const double quarter_turns = std::fmod(x * x, 4) + std::fmod(std::fma(x, x, -x * x), 4);
  return limit * (1.0 - std::polar(M_2_SQRTPI / 2, M_PI_2 * quarter_turns) / fraction);
}

// For |w| <= 1/2.
double Dilogarithm(double w) {
  double sum = 0;
  double power = w;
  for (double n = 1; std::abs(power) > kNegligible * std::abs(sum); ++n) {
    sum += power / (n * n);
    power *= w;
  }
  return sum;
}

}  // namespace

double Dawson(double x) {
  constexpr double kSeriesLimit = 6.5;
  if (std::abs(x) < kSeriesLimit) return x * std::exp(-x * x) * GaussianSeries(x * x);
  return 0.5 / x * AsymptoticSeries(2 * x * x, 2);
}

double ExponentialIntegral(double x) {
  constexpr double kSeriesLimit = 40;
  constexpr double kEulerGamma = 0.57721566490153286061;
  if (!(x >= 0)) return kNaN;
  if (x > kSeriesLimit) return std::exp(x) / x * AsymptoticSeries(x, 1);
  double sum = 0;
  double power = 1;
  for (double n = 1; power > kNegligible * sum; ++n) {
    power *= x / n;
    sum += power / n;
  }
  return kEulerGamma + std::log(x) + sum;
}

double FresnelCos(double x) { return Fresnel(x).real(); }
double FresnelSin(double x) { return Fresnel(x).imag(); }

double Spence(double x) {
  constexpr double kAtZero = M_PI * M_PI / 6;
  if (!(x >= 0) || std::isinf(x)) return kNaN;
  if (x == 0) return kAtZero;
  if (x < 0.5) return kAtZero - std::log(x) * std::log1p(-x) - Dilogarithm(x);
  if (x <= 1.5) return Dilogarithm(1 - x);
  return -Spence(1 / x) - std::log(x) * std::log(x) / 2;
}

}  // namespace tensord
