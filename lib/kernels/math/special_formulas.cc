#include "tensord/lib/kernels/math/special_formulas.h"

#include <cmath>

#include "tensord/lib/kernels/math/formula_table.h"
#include "tensord/lib/kernels/math/integrals.h"
#include "unsupported/Eigen/SpecialFunctions"

namespace tensord {
namespace {

namespace cephes = Eigen::numext;

// Each function is compiled once, for double.
template <auto kFunction>
constexpr auto kInDouble =
    [](auto x, auto... more) { return static_cast<decltype(x)>(kFunction(x, more...)); };

template <auto kFunction>
constexpr Formula OfOne(const char* op) {
  return Unary<kInDouble<kFunction>>(op, kFloatTypes).Slow();
}

template <auto kFunction>
constexpr Formula OfTwo(const char* op) {
  return Binary<kInDouble<kFunction>>(op, kFloatTypes).Slow();
}

// A step of Newton's method restores the digits of a small result that the sum loses.
double Erfinv(double y) {
  const double x = -std::copysign(M_SQRT1_2, y) * cephes::ndtri((1 - std::abs(y)) / 2);
  if (!(std::abs(y) < 0.5)) return x;
  return x - (std::erf(x) - y) / (M_2_SQRTPI * std::exp(-x * x));
}

constexpr auto kNextAfter = [](auto from, auto to) { return std::nextafter(from, to); };

constexpr Formula kFormulas[] = {
    OfOne<Erfinv>("Erfinv"),
    OfOne<cephes::ndtri<double>>("Ndtri"),
    OfOne<cephes::bessel_i0<double>>("BesselI0"),
    OfOne<cephes::bessel_i0e<double>>("BesselI0e"),
    OfOne<cephes::bessel_i1<double>>("BesselI1"),
    OfOne<cephes::bessel_i1e<double>>("BesselI1e"),
    OfOne<cephes::bessel_j0<double>>("BesselJ0"),
    OfOne<cephes::bessel_j1<double>>("BesselJ1"),
    OfOne<cephes::bessel_k0<double>>("BesselK0"),
    OfOne<cephes::bessel_k0e<double>>("BesselK0e"),
    OfOne<cephes::bessel_k1<double>>("BesselK1"),
    OfOne<cephes::bessel_k1e<double>>("BesselK1e"),
    OfOne<cephes::bessel_y0<double>>("BesselY0"),
    OfOne<cephes::bessel_y1<double>>("BesselY1"),

    OfOne<Dawson>("Dawsn"),
    OfOne<ExponentialIntegral>("Expint"),
    OfOne<FresnelCos>("FresnelCos"),
    OfOne<FresnelSin>("FresnelSin"),
    OfOne<Spence>("Spence"),
    OfTwo<cephes::igamma<double>>("Igamma"),
    OfTwo<cephes::igammac<double>>("Igammac"),
    OfTwo<cephes::igamma_der_a<double>>("IgammaGradA"),
    OfTwo<cephes::gamma_sample_der_alpha<double>>("RandomGammaGrad"),
    OfTwo<cephes::polygamma<double>>("Polygamma"),
    OfTwo<cephes::zeta<double>>("Zeta"),
    Ternary<kInDouble<cephes::betainc<double>>>("Betainc", kFullFloatTypes, Formula::Form::kBounds)
        .Slow(),
    Binary<kNextAfter>("NextAfter", kFullFloatTypes).Slow(),
};

}  // namespace

absl::Span<const Formula> SpecialFormulas() { return kFormulas; }

}  // namespace tensord
