// The constants of the scaled exponential linear unit (Klambauer et al., 2017).
#ifndef TENSORD_LIB_KERNELS_MATH_SELU_H_
#define TENSORD_LIB_KERNELS_MATH_SELU_H_

namespace tensord {

inline constexpr double kSeluScale = 1.0507009873554805;
inline constexpr double kSeluScaleAlpha = 1.7580993408473768;

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_SELU_H_
