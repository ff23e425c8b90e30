#ifndef TENSORD_LIB_KERNELS_NN_NORMALIZATION_H_
#define TENSORD_LIB_KERNELS_NN_NORMALIZATION_H_

#include <initializer_list>

#include "tensord/lib/framework/shape.h"
#include "tensord/lib/kernels/nn/onednn.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Ways to compute (x - mean) / sqrt(variance + epsilon) * scale + offset, where the scale and the
// offset have a value for each channel.
struct Normalization {
  enum class Kind {
    kBatch,          // The moments are each channel's.
    kBatchGradient,  // The gradients of that.
    kInstance,       // The moments are each channel's in each image.
    kLayer,          // The moments are each row's, in a matrix.
  };

  // `shape` is that of x, which is float, not empty, and has channels last. The arguments are
  // oneDNN's for this kind of primitive.
  absl::Status Run(ThreadPool& pool, const Shape& shape,
                   std::initializer_list<DnnlPrimitive::Argument> arguments) const;

  Kind kind;
  float epsilon;
  bool moments_are_given = false;  // And so do not depend on x.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_NORMALIZATION_H_
