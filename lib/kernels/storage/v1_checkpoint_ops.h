#ifndef TENSORD_LIB_KERNELS_STORAGE_V1_CHECKPOINT_OPS_H_
#define TENSORD_LIB_KERNELS_STORAGE_V1_CHECKPOINT_OPS_H_

#include "absl/types/span.h"
#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/kernels/storage/checkpoint_request.h"

namespace tensord {

// Save, SaveSlices, Restore and RestoreSlice, whose files are in the V1 format.
void RegisterV1CheckpointOps(OpRegistry& ops);

// Sets an output for each item, from the V1 checkpoint whose pattern is the prefix. Blocks.
absl::Status RestoreFromV1(Context& context, const CheckpointRequest& request,
                           absl::Span<const DataType> dtypes);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_V1_CHECKPOINT_OPS_H_
