#ifndef TENSORD_LIB_EXECUTOR_NODE_DESCRIPTION_H_
#define TENSORD_LIB_EXECUTOR_NODE_DESCRIPTION_H_

#include "tensord/lib/executor/busy_node.h"
#include "tensord/lib/executor/plan.h"

namespace tensord {

// What `node` would be doing if it had started and not ended.
BusyNode::State StateWhileBusy(const Plan& plan, const Plan::Node& node);

// The same with its names. A node that takes a resource has that as its subject in any state.
BusyNode DescribeNode(const Plan& plan, const Plan::Node& node);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_NODE_DESCRIPTION_H_
