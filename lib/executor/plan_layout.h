#ifndef TENSORD_LIB_EXECUTOR_PLAN_LAYOUT_H_
#define TENSORD_LIB_EXECUTOR_PLAN_LAYOUT_H_

#include <memory>

#include "tensord/lib/executor/plan.h"
#include "tensord/lib/graph/ir/frames.h"

namespace tensord {

// The part of a plan that says how tensors flow: its frames, slots and edges. What each node does,
// and on which device, is left to fill in.
std::unique_ptr<Plan> LayOutPlan(std::shared_ptr<const Graph> graph, const Frames& frames);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_PLAN_LAYOUT_H_
