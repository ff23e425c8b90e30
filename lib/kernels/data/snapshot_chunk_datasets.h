#ifndef TENSORD_LIB_KERNELS_DATA_SNAPSHOT_CHUNK_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_SNAPSHOT_CHUNK_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// What Dataset.load makes of the files that the tf.data service's distributed_save writes.
void RegisterSnapshotChunkDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_SNAPSHOT_CHUNK_DATASETS_H_
