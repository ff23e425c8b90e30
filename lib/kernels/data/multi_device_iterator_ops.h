#ifndef TENSORD_LIB_KERNELS_DATA_MULTI_DEVICE_ITERATOR_OPS_H_
#define TENSORD_LIB_KERNELS_DATA_MULTI_DEVICE_ITERATOR_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Iterators that deal their elements out to several devices in turn.
void RegisterMultiDeviceIteratorOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_MULTI_DEVICE_ITERATOR_OPS_H_
