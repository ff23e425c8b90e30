#ifndef TENSORD_LIB_KERNELS_GROWING_MIX_BITS_H_
#define TENSORD_LIB_KERNELS_GROWING_MIX_BITS_H_

#include <cstdint>

namespace tensord {

inline constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// The finalizer of SplitMix64. The wheel's _rows.py computes the same with stock ops.
constexpr uint64_t MixBits(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_MIX_BITS_H_
