// Tensors as pictures and sounds for TensorBoard. Each function checks its inputs, and adds at most
// `limit` items of a batch to a Summary.
#ifndef TENSORD_LIB_KERNELS_STORAGE_SUMMARY_MEDIA_H_
#define TENSORD_LIB_KERNELS_STORAGE_SUMMARY_MEDIA_H_

#include <cstdint>

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"
#include "tensord/protobuf/event.pb.h"

namespace tensord {

// `images` is [batch, height, width, channels]. Floats are scaled to fill the range of a byte,
// and a pixel that is not finite gets `bad_color`.
absl::Status AddImages(const Tensor& tag, const Tensor& images, const Tensor& bad_color,
                       int64_t limit, ThreadPool& pool, tensorflow::Summary& summary);

// `clips` is [batch, frames] or [batch, frames, channels], of floats from -1 to 1.
absl::Status AddAudio(const Tensor& tag, const Tensor& clips, const Tensor& rate, int64_t limit,
                      tensorflow::Summary& summary);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_SUMMARY_MEDIA_H_
