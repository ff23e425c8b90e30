#ifndef TENSORD_LIB_KERNELS_MATH_SEGMENT_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_SEGMENT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The Segment, UnsortedSegment and SparseSegment reductions, and the gradients of the last.
void RegisterSegmentOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_SEGMENT_OPS_H_
