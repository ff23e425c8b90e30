// Elements as the tf.data service sends them.
#ifndef TENSORD_LIB_KERNELS_DATA_COMPRESSION_OPS_H_
#define TENSORD_LIB_KERNELS_DATA_COMPRESSION_OPS_H_

#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/kernels/data/iterator_state.h"
#include "tensord/protobuf/data_service.pb.h"

namespace tensord {

// A variant scalar, as the op CompressElement gives it.
Tensor WrapCompressed(tensorflow::data::CompressedElement compressed);

// Trusts nothing.
absl::StatusOr<Element> Uncompress(const tensorflow::data::CompressedElement& compressed);

void RegisterCompressionOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_COMPRESSION_OPS_H_
