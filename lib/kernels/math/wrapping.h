// Arithmetic on any compute type, in which integers wrap around instead of overflowing.
#ifndef TENSORD_LIB_KERNELS_MATH_WRAPPING_H_
#define TENSORD_LIB_KERNELS_MATH_WRAPPING_H_

#include <type_traits>

namespace tensord {

template <typename T>
constexpr auto Wrapping(const T& x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(x);
  } else {
    return x;
  }
}

inline constexpr auto kAdd = [](auto x, auto y) -> decltype(x) {
  return Wrapping(x) + Wrapping(y);
};
inline constexpr auto kSubtract = [](auto x, auto y) -> decltype(x) {
  return Wrapping(x) - Wrapping(y);
};
inline constexpr auto kMultiply = [](auto x, auto y) -> decltype(x) {
  return Wrapping(x) * Wrapping(y);
};
inline constexpr auto kNegate = [](auto x) -> decltype(x) { return -Wrapping(x); };

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_WRAPPING_H_
