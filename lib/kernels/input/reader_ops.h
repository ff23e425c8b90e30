#ifndef TENSORD_LIB_KERNELS_INPUT_READER_OPS_H_
#define TENSORD_LIB_KERNELS_INPUT_READER_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The readers that queue runners use, and the ops on them.
void RegisterReaderOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_READER_OPS_H_
