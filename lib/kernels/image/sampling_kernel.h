#ifndef TENSORD_LIB_KERNELS_IMAGE_SAMPLING_KERNEL_H_
#define TENSORD_LIB_KERNELS_IMAGE_SAMPLING_KERNEL_H_

#include <cstdint>
#include <string_view>

#include "tensord/lib/kernels/image/resampling.h"
#include "tensord/platform/status.h"

namespace tensord {

// How much a pixel counts at some distance from the point that is sampled.
struct SamplingKernel {
  // A position x of the input moves to x * scale + translation.
  struct Motion {
    float scale;
    float translation;
    bool antialiases;  // Whether the kernel widens as the image shrinks.
  };

  // By the attr `kernel_type`, in either case.
  static absl::StatusOr<SamplingKernel> Named(std::string_view name);

  // Both sizes are positive. An output position that comes from outside the input has no taps.
  Filter MakeFilter(int64_t input_size, int64_t output_size, Motion motion) const;

  float radius = 0;
  float (*weight)(float distance) = nullptr;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_SAMPLING_KERNEL_H_
