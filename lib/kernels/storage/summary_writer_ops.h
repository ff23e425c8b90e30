#ifndef TENSORD_LIB_KERNELS_STORAGE_SUMMARY_WRITER_OPS_H_
#define TENSORD_LIB_KERNELS_STORAGE_SUMMARY_WRITER_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops that write TensorBoard's event files on the task itself.
void RegisterSummaryWriterOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_SUMMARY_WRITER_OPS_H_
