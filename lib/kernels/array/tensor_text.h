// Tensors as text, in the two forms that clients see. A negative limit shows every element.
#ifndef TENSORD_LIB_KERNELS_ARRAY_TENSOR_TEXT_H_
#define TENSORD_LIB_KERNELS_ARRAY_TENSOR_TEXT_H_

#include <cstdint>
#include <string>

#include "tensord/lib/framework/tensor.h"

namespace tensord {

// The first `limit` elements, as Assert shows them: `[1 2][3...]...`.
std::string SummarizeHead(const Tensor& tensor, int64_t limit);

// `limit` positions at both ends of each axis, as tf.print shows them: `[1 2 ... 8 9]`.
std::string SummarizeEdges(const Tensor& tensor, int64_t limit);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_TENSOR_TEXT_H_
