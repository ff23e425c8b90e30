// The special functions that are defined by an integral, and that Eigen lacks. Each is a power
// series near zero, and an expansion at infinity elsewhere.
#ifndef TENSORD_LIB_KERNELS_MATH_INTEGRALS_H_
#define TENSORD_LIB_KERNELS_MATH_INTEGRALS_H_

namespace tensord {

// exp(-x^2) times the integral of exp(t^2) from 0 to x.
double Dawson(double x);

// Of exp(t) / t up to x. NaN for a negative x.
double ExponentialIntegral(double x);

// Of cos(pi t^2 / 2) and sin(pi t^2 / 2) from 0 to x.
double FresnelCos(double x);
double FresnelSin(double x);

// Of log(t) / (1 - t) from 1 to x, which is the dilogarithm of 1 - x. NaN for a negative x.
double Spence(double x);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_INTEGRALS_H_
