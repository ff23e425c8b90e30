#include "tensord/lib/kernels/storage/storage_ops.h"

#include "tensord/lib/kernels/storage/debug_ops.h"
#include "tensord/lib/kernels/storage/file_ops.h"
#include "tensord/lib/kernels/storage/remap_ops.h"
#include "tensord/lib/kernels/storage/restore_ops.h"
#include "tensord/lib/kernels/storage/save_ops.h"
#include "tensord/lib/kernels/storage/summary_ops.h"
#include "tensord/lib/kernels/storage/summary_writer_ops.h"
#include "tensord/lib/kernels/storage/v1_checkpoint_ops.h"

namespace tensord {

void RegisterStorageOps(OpRegistry& ops) {
  RegisterDebugOps(ops);
  RegisterFileOps(ops);
  RegisterRemapOps(ops);
  RegisterRestoreOps(ops);
  RegisterSaveOps(ops);
  RegisterSummaryOps(ops);
  RegisterSummaryWriterOps(ops);
  RegisterV1CheckpointOps(ops);
}

}  // namespace tensord
