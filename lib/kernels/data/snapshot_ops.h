#ifndef TENSORD_LIB_KERNELS_DATA_SNAPSHOT_OPS_H_
#define TENSORD_LIB_KERNELS_DATA_SNAPSHOT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Dataset.save, load and snapshot.
void RegisterSnapshotOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_SNAPSHOT_OPS_H_
