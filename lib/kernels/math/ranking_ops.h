#ifndef TENSORD_LIB_KERNELS_MATH_RANKING_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_RANKING_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// ArgMax, ArgMin, TopK, TopKV2, InTopK and InTopKV2. Of equal values the first wins.
void RegisterRankingOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_RANKING_OPS_H_
