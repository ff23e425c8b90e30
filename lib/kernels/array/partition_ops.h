#ifndef TENSORD_LIB_KERNELS_ARRAY_PARTITION_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_PARTITION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// DynamicPartition and DynamicStitch, which route ids to the shards of a table and rows back.
void RegisterPartitionOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_PARTITION_OPS_H_
