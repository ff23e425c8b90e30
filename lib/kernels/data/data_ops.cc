#include "tensord/lib/kernels/data/data_ops.h"

#include "tensord/lib/kernels/data/auto_shard_ops.h"
#include "tensord/lib/kernels/data/batch_datasets.h"
#include "tensord/lib/kernels/data/cache_datasets.h"
#include "tensord/lib/kernels/data/combining_datasets.h"
#include "tensord/lib/kernels/data/compression_ops.h"
#include "tensord/lib/kernels/data/dataset_ops.h"
#include "tensord/lib/kernels/data/global_shuffle_dataset.h"
#include "tensord/lib/kernels/data/grouping_datasets.h"
#include "tensord/lib/kernels/data/interleave_datasets.h"
#include "tensord/lib/kernels/data/iterator_ops.h"
#include "tensord/lib/kernels/data/map_datasets.h"
#include "tensord/lib/kernels/data/multi_device_iterator_ops.h"
#include "tensord/lib/kernels/data/random_datasets.h"
#include "tensord/lib/kernels/data/rebatch_datasets.h"
#include "tensord/lib/kernels/data/sequence_datasets.h"
#include "tensord/lib/kernels/data/service_ops.h"
#include "tensord/lib/kernels/data/snapshot_chunk_datasets.h"
#include "tensord/lib/kernels/data/snapshot_ops.h"
#include "tensord/lib/kernels/data/source_datasets.h"
#include "tensord/lib/kernels/data/tuning_datasets.h"

namespace tensord {

void RegisterDataOps(OpRegistry& ops) {
  RegisterAutoShardOps(ops);
  RegisterBatchDatasets(ops);
  RegisterCacheDatasets(ops);
  RegisterCombiningDatasets(ops);
  RegisterCompressionOps(ops);
  RegisterDatasetOps(ops);
  RegisterGlobalShuffleDataset(ops);
  RegisterGroupingDatasets(ops);
  RegisterInterleaveDatasets(ops);
  RegisterIteratorOps(ops);
  RegisterMapDatasets(ops);
  RegisterMultiDeviceIteratorOps(ops);
  RegisterRandomDatasets(ops);
  RegisterRebatchDatasets(ops);
  RegisterSequenceDatasets(ops);
  RegisterServiceOps(ops);
  RegisterSnapshotChunkDatasets(ops);
  RegisterSnapshotOps(ops);
  RegisterSourceDatasets(ops);
  RegisterTuningDatasets(ops);
}

}  // namespace tensord
