// Where each pixel of a resized image comes from, one axis at a time. Positions are computed in
// float, as in stock, since their rounding decides which pixels are picked.
#ifndef TENSORD_LIB_KERNELS_IMAGE_RESAMPLING_H_
#define TENSORD_LIB_KERNELS_IMAGE_RESAMPLING_H_

#include <cstdint>
#include <vector>

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

enum class Alignment {
  kLegacy,   // The first pixels coincide.
  kCorners,  // So do the last ones.
  kCenters,  // The outer edges coincide, and a pixel lies at its center.
};

// For each output position, the weights of some input positions.
struct Filter {
  struct Tap {
    int64_t index;
    float weight;
  };

  // What carries gradients back to an input of that size.
  Filter Transposed(int64_t input_size) const;

  std::vector<std::vector<Tap>> taps;
};

// One axis of a resizing. Both sizes are positive.
class ResizedAxis {
 public:
  struct Between {
    int64_t lower;
    int64_t upper;
    float fraction;
  };

  ResizedAxis(int64_t input_size, int64_t output_size, Alignment alignment);

  std::vector<int64_t> Nearest() const;
  std::vector<Between> Neighbors() const;

  Filter Linear() const;
  Filter Cubic() const;
  Filter Area() const;

 private:
  float Source(int64_t position) const;
  int64_t Clamp(float position) const;

  int64_t input_size_;
  int64_t output_size_;
  Alignment alignment_;
  float scale_;
};

// Both take images [batch, height, width, channels] of any real type, and write floats.
void ApplyFilters(const Tensor& input, const Filter& down, const Filter& across, ThreadPool& pool,
                  Tensor& output);
// Unlike the linear filters it keeps a flat area exact, so that a cast to uint8 cannot darken it.
void Interpolate(const Tensor& input, const ResizedAxis& down, const ResizedAxis& across,
                 ThreadPool& pool, Tensor& output);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_RESAMPLING_H_
