// The ops that the executor carries out itself, for any type and with no kernel.
#ifndef TENSORD_LIB_EXECUTOR_INTRINSIC_OPS_H_
#define TENSORD_LIB_EXECUTOR_INTRINSIC_OPS_H_

#include <string_view>
#include <vector>

#include "tensord/lib/executor/plan.h"

namespace tensord {

// In no particular order.
std::vector<std::string_view> IntrinsicOps();

// kKernel for any other op.
Plan::Kind PlanKindOf(std::string_view op);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_INTRINSIC_OPS_H_
