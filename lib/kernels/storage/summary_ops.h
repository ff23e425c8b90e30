#ifndef TENSORD_LIB_KERNELS_STORAGE_SUMMARY_OPS_H_
#define TENSORD_LIB_KERNELS_STORAGE_SUMMARY_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops that give a serialized Summary, for the client to write.
void RegisterSummaryOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_SUMMARY_OPS_H_
