#ifndef TENSORD_LIB_KERNELS_DATA_AUTO_SHARD_OPS_H_
#define TENSORD_LIB_KERNELS_DATA_AUTO_SHARD_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// How tf.distribute gives each worker its share of a dataset.
void RegisterAutoShardOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_AUTO_SHARD_OPS_H_
