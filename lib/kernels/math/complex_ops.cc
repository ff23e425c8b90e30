#include "tensord/lib/kernels/math/complex_ops.h"

#include <complex>
#include <cstdint>

#include "tensord/lib/kernels/math/broadcast.h"

namespace tensord {
namespace {

constexpr double kNanosPerElement = 3;

template <typename T>
void Join(const Row& row) {
  for (int64_t i = 0; i < row.size; ++i) {
    static_cast<std::complex<T>*>(row.out)[i] = {static_cast<const T*>(row.in[0])[i],
                                                 static_cast<const T*>(row.in[1])[i]};
  }
}

struct Complex {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& real,
                                    const Tensor& imag) const {
    const bool is_float = real.dtype() == DataType::kFloat;
    ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(real.shape(), imag.shape()));
    ASSIGN_OR_RETURN(
        Tensor result,
        context.Allocate(is_float ? DataType::kComplex64 : DataType::kComplex128, shape));
    MapElements({is_float ? Join<float> : Join<double>, nullptr, kNanosPerElement}, {&real, &imag},
                result, context.pool());
    return result;
  }
};

constexpr auto kReal = [](auto z) { return z.real(); };
constexpr auto kImag = [](auto z) { return z.imag(); };
constexpr auto kAngle = [](auto z) { return std::arg(z); };
constexpr auto kAbs = [](auto z) { return std::abs(z); };

template <typename T, const auto& kPart>
void Take(const Row& row) {
  for (int64_t i = 0; i < row.size; ++i) {
    static_cast<T*>(row.out)[i] = kPart(static_cast<const std::complex<T>*>(row.in[0])[i]);
  }
}

template <const auto& kPart>
struct Part {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& z) const {
    const bool is_float = z.dtype() == DataType::kComplex64;
    ASSIGN_OR_RETURN(Tensor result,
                     context.Allocate(is_float ? DataType::kFloat : DataType::kDouble, z.shape()));
    MapElements({is_float ? Take<float, kPart> : Take<double, kPart>, nullptr, kNanosPerElement},
                {&z}, result, context.pool());
    return result;
  }
};

// The signatures allow operand and result to differ in precision, but no kernel does.
template <typename T>
void AddForPrecision(OpRegistry& ops) {
  constexpr Types<T> kPart;
  constexpr Types<std::complex<T>> kWhole;
  ops.Add<Complex>("Complex", {{"T", kPart}, {"Tout", kWhole}});
  ops.Add<Part<kReal>>("Real", {{"T", kWhole}, {"Tout", kPart}});
  ops.Add<Part<kImag>>("Imag", {{"T", kWhole}, {"Tout", kPart}});
  ops.Add<Part<kAngle>>("Angle", {{"T", kWhole}, {"Tout", kPart}});
  ops.Add<Part<kAbs>>("ComplexAbs", {{"T", kWhole}, {"Tout", kPart}});
}

}  // namespace

void RegisterComplexOps(OpRegistry& ops) {
  AddForPrecision<float>(ops);
  AddForPrecision<double>(ops);
}

}  // namespace tensord
