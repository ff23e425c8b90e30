#ifndef TENSORD_LIB_KERNELS_NN_CONV_PROBLEM_H_
#define TENSORD_LIB_KERNELS_NN_CONV_PROBLEM_H_

#include <cstdint>

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/nn/window.h"

namespace tensord {

// Which of a convolution's three tensors is computed from the other two. For the last two passes,
// that tensor and `output` hold gradients.
enum class ConvPass { kForward, kInputGradient, kFilterGradient };

// Tensors in the working form whose shapes agree and are not empty.
struct ConvProblem {
  int64_t batch() const { return input.dim(0); }
  int64_t in_channels() const { return input.dim(input.rank() - 1); }
  int64_t out_channels() const { return output.dim(output.rank() - 1); }
  double products() const {
    return static_cast<double>(batch() * window.output_pixels()) *
           static_cast<double>(filter.num_elements());
  }
  Tensor& result() {
    if (pass == ConvPass::kForward) return output;
    return pass == ConvPass::kInputGradient ? input : filter;
  }

  ConvPass pass;
  Window window;
  int64_t groups;  // A group's output channels see only its input channels.
  Tensor input;    // [batch, spatial..., in_channels]
  Tensor filter;   // The elements of [spatial..., in_channels / groups, out_channels].
  Tensor output;   // [batch, spatial..., out_channels]
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_CONV_PROBLEM_H_
