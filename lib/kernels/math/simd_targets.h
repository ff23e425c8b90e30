// Include before any Highway header. Each target compiles a file's vector code again, so only those
// that pay are left: the architecture's baseline, AVX2, AVX-512 and NEON.
#ifndef TENSORD_LIB_KERNELS_MATH_SIMD_TARGETS_H_
#define TENSORD_LIB_KERNELS_MATH_SIMD_TARGETS_H_

#define HWY_DISABLED_TARGETS                                                                    \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_NEON | \
   HWY_NEON_BF16 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)

#endif  // TENSORD_LIB_KERNELS_MATH_SIMD_TARGETS_H_
