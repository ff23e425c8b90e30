// Single random numbers from a Philox stream, made as stock makes them.
#ifndef TENSORD_LIB_KERNELS_RANDOM_VARIATES_H_
#define TENSORD_LIB_KERNELS_RANDOM_VARIATES_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "absl/base/casts.h"
#include "tensord/lib/framework/types.h"
#include "tensord/lib/kernels/random/philox.h"

namespace tensord {

// The values that one block gives: a word each, or two for a 64-bit type.
template <typename T>
inline constexpr int kPerBlock = sizeof(T) == 8 ? 2 : 4;

// Uniform in [0, 1): the low bits of the words become the significand of a number in [1, 2).
template <typename T>
T Uniform(const uint32_t* words) {
  if constexpr (std::is_same_v<T, double>) {
    return absl::bit_cast<double>(JoinWords((words[0] & 0xFFFFF) | 0x3FF00000, words[1])) - 1;
  } else {
    constexpr int kBits = std::is_same_v<T, float> ? 23 : (std::is_same_v<T, Half> ? 10 : 7);
    const uint32_t significand = (words[0] & ((1U << kBits) - 1)) << (23 - kBits);
    return T(absl::bit_cast<float>(significand | 0x3F800000) - 1);
  }
}

// A block's worth of those.
template <typename T>
std::array<T, kPerBlock<T>> Uniforms(const uint32_t* words) {
  std::array<T, kPerBlock<T>> values;
  for (T& value : values) {
    value = Uniform<T>(words);
    words += Philox::kBlockWords / kPerBlock<T>;
  }
  return values;
}

// A block's worth of normal values, by the Box-Muller transform. Vector approximations of the
// logarithm and the sine would be faster, but their last bits would differ from stock's.
template <typename T>
auto Normals(const uint32_t* words) {
  constexpr double kTwoPi = 6.283185307179586476925;
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
  constexpr ptrdiff_t kWords = Philox::kBlockWords / kPerBlock<T>;
  std::array<Real, kPerBlock<T>> values;
  for (int i = 0; i < kPerBlock<T>; i += 2, words += 2 * kWords) {
    const Real positive = std::max(Uniform<Real>(words), static_cast<Real>(1e-7));
    const Real radius = std::sqrt(-2 * std::log(positive));
    const auto angle = static_cast<Real>(kTwoPi * Uniform<Real>(words + kWords));
    values[i] = std::sin(angle) * radius;
    values[i + 1] = std::cos(angle) * radius;
  }
  return values;
}

template <typename T>
T NextUniform(PhiloxWords& stream) {
  uint32_t words[Philox::kBlockWords / kPerBlock<T>];
  for (uint32_t& word : words) word = stream.Next();
  return Uniform<T>(words);
}

// Exactly uniform in [0, limit), for a positive limit of type uint32_t or uint64_t.
template <typename Bits>
Bits NextBelow(PhiloxWords& stream, Bits limit) {
  // What is left over when all values are dealt out evenly.
  const Bits surplus = (std::numeric_limits<Bits>::max() - limit + 1) % limit;
  while (true) {
    Bits bits = stream.Next();
    if constexpr (sizeof(Bits) == 8) bits = JoinWords(stream.Next(), bits);
    if (bits >= surplus) return bits % limit;
  }
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_VARIATES_H_
