#ifndef TENSORD_LIB_KERNELS_SPARSE_COUNT_OPS_H_
#define TENSORD_LIB_KERNELS_SPARSE_COUNT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Counts how often values occur: bincounts and histograms.
void RegisterCountOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_COUNT_OPS_H_
