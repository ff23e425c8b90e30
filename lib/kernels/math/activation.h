#ifndef TENSORD_LIB_KERNELS_MATH_ACTIVATION_H_
#define TENSORD_LIB_KERNELS_MATH_ACTIVATION_H_

#include <cstdint>
#include <string_view>

#include "tensord/lib/kernels/math/row.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// What a fused kernel does last to its float result, in place.
class Activation {
 public:
  // Changes nothing.
  Activation() = default;

  // By the names in stock's `fused_ops`: Relu, Relu6, Elu, LeakyRelu, Sigmoid, Tanh, GeluExact,
  // GeluApproximate, _MklSwish (or Swish), _MklFusedMish (or Mish). Others are UNIMPLEMENTED.
  static absl::StatusOr<Activation> Named(std::string_view name, float leaky_relu_alpha = 0.2f);

  void Apply(float* data, int64_t size, ThreadPool& pool) const;

  // Adds `bias` to each row of the matrix `data` and activates it, in one pass over memory.
  void AddBiasAndApply(float* data, int64_t rows, int64_t channels, const float* bias,
                       ThreadPool& pool) const;

 private:
  void ApplySerially(float* data, int64_t size) const;

  RowFunction row_ = nullptr;
  float alpha_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_ACTIVATION_H_
