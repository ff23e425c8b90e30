#include "tensord/lib/kernels/storage/storage_ops.h"

#include "tensord/lib/kernels/storage/file_ops.h"
#include "tensord/lib/kernels/storage/remap_ops.h"
#include "tensord/lib/kernels/storage/restore_ops.h"
#include "tensord/lib/kernels/storage/save_ops.h"
#include "tensord/lib/kernels/storage/summary_ops.h"
#include "tensord/lib/kernels/storage/summary_writer_ops.h"

namespace tensord {

void RegisterStorageOps(OpRegistry& ops) {
  RegisterFileOps(ops);
  RegisterRemapOps(ops);
  RegisterRestoreOps(ops);
  RegisterSaveOps(ops);
  RegisterSummaryOps(ops);
  RegisterSummaryWriterOps(ops);
}

}  // namespace tensord
