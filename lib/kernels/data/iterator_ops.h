#ifndef TENSORD_LIB_KERNELS_DATA_ITERATOR_OPS_H_
#define TENSORD_LIB_KERNELS_DATA_ITERATOR_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that make, read and save iterators.
void RegisterIteratorOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_ITERATOR_OPS_H_
