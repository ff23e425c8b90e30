#include "tensord/lib/kernels/math/fourier_plan.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/numeric/bits.h"
#include "unsupported/Eigen/FFT"

namespace tensord {
namespace {

// Eigen's time grows with the length times its largest prime factor. It cannot take a length of 1.
bool SuitsEigen(int64_t length) {
  if (length == 1) return false;
  for (const int64_t prime : {2, 3, 5, 7, 11, 13, 17, 19, 23}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

int64_t PaddedLength(int64_t length) {
  return static_cast<int64_t>(absl::bit_ceil(static_cast<uint64_t>(2 * length)));
}

}  // namespace

// Other lengths go by Bluestein's method. Since 2jk = j^2 + k^2 - (k - j)^2, the transform is a
// convolution with the chirp exp(i pi k^2 / n), and that may be padded to a power of two.
class FourierPlan::Impl {
 public:
  explicit Impl(int64_t n) : length(n), is_direct(SuitsEigen(n)) {
    fft.SetFlag(Eigen::FFT<double>::HalfSpectrum);
    if (is_direct) return;
    const int64_t padded = PaddedLength(length);
    line.resize(length);
    chirp_.resize(length);
    for (auto* buffer : {&signal_, &spectrum_, &filter_}) buffer->resize(padded);
    for (int64_t k = 0; k < length; ++k) {
      const auto half_turns = static_cast<double>(k * k % (2 * length)) / length;
      chirp_[k] = std::polar(1.0, -M_PI * half_turns);
      signal_[k] = signal_[(padded - k) % padded] = std::conj(chirp_[k]);
    }
    fft.fwd(filter_.data(), signal_.data(), padded);
  }

  // These two transform `line`.
  void ForwardByChirp() {
    const auto padded = static_cast<int64_t>(signal_.size());
    for (int64_t k = 0; k < length; ++k) signal_[k] = line[k] * chirp_[k];
    std::fill(signal_.begin() + length, signal_.end(), 0);
    fft.fwd(spectrum_.data(), signal_.data(), padded);
    for (int64_t k = 0; k < padded; ++k) spectrum_[k] *= filter_[k];
    fft.inv(signal_.data(), spectrum_.data(), padded);
    for (int64_t k = 0; k < length; ++k) line[k] = signal_[k] * chirp_[k];
  }

  void InverseByChirp() {
    ForwardByChirp();
    std::reverse(line.begin() + 1, line.end());
    for (Complex& term : line) term /= static_cast<double>(length);
  }

  const int64_t length;
  const bool is_direct;
  Eigen::FFT<double> fft;
  std::vector<Complex> line;

 private:
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
  std::vector<Complex> signal_;
  std::vector<Complex> spectrum_;
};

double FourierPlan::Bytes(int64_t length) {
  const int64_t terms = SuitsEigen(length) ? 3 * length : 2 * length + 5 * PaddedLength(length);
  return static_cast<double>(terms) * sizeof(Complex);
}

FourierPlan::FourierPlan(int64_t length) : impl_(std::make_unique<Impl>(length)) {}
FourierPlan::~FourierPlan() = default;

void FourierPlan::Forward(const Complex* in, Complex* out) {
  Impl& plan = *impl_;
  if (plan.is_direct) return plan.fft.fwd(out, in, plan.length);
  std::copy_n(in, plan.length, plan.line.begin());
  plan.ForwardByChirp();
  std::copy_n(plan.line.begin(), plan.length, out);
}

void FourierPlan::Inverse(const Complex* in, Complex* out) {
  Impl& plan = *impl_;
  if (plan.is_direct) return plan.fft.inv(out, in, plan.length);
  std::copy_n(in, plan.length, plan.line.begin());
  plan.InverseByChirp();
  std::copy_n(plan.line.begin(), plan.length, out);
}

void FourierPlan::Forward(const double* in, Complex* out) {
  Impl& plan = *impl_;
  if (plan.is_direct) return plan.fft.fwd(out, in, plan.length);
  std::copy_n(in, plan.length, plan.line.begin());
  plan.ForwardByChirp();
  std::copy_n(plan.line.begin(), plan.length / 2 + 1, out);
}

void FourierPlan::Inverse(const Complex* in, double* out) {
  Impl& plan = *impl_;
  if (plan.is_direct) return plan.fft.inv(out, in, plan.length);
  for (int64_t k = 0; k < plan.length; ++k) {
    plan.line[k] = 2 * k <= plan.length ? in[k] : std::conj(in[plan.length - k]);
  }
  plan.InverseByChirp();
  for (int64_t k = 0; k < plan.length; ++k) out[k] = plan.line[k].real();
}

}  // namespace tensord
