#ifndef TENSORD_LIB_KERNELS_MATH_FOURIER_PLAN_H_
#define TENSORD_LIB_KERNELS_MATH_FOURIER_PLAN_H_

#include <complex>
#include <cstdint>
#include <memory>

namespace tensord {

// Discrete Fourier transforms of one length, whatever its factors, in O(n log n) time. They are
// Eigen's. Input and output must not overlap. For one thread at a time.
class FourierPlan {
 public:
  using Complex = std::complex<double>;

  // Eigen indexes with int, and a length may be padded to four times itself.
  static constexpr int64_t kMaxLength = int64_t{1} << 26;

  // At most how much memory a plan takes.
  static double Bytes(int64_t length);

  // For a length in [1, kMaxLength].
  explicit FourierPlan(int64_t length);
  ~FourierPlan();

  void Forward(const Complex* in, Complex* out);
  void Inverse(const Complex* in, Complex* out);

  // The spectrum of a real signal is its first length / 2 + 1 terms.
  void Forward(const double* in, Complex* out);
  void Inverse(const Complex* in, double* out);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_FOURIER_PLAN_H_
