#ifndef TENSORD_LIB_GRAPH_FUNCTIONS_CONTROL_FLOW_LOWERING_H_
#define TENSORD_LIB_GRAPH_FUNCTIONS_CONTROL_FLOW_LOWERING_H_

#include <vector>

#include "tensord/lib/graph/functions/call_site.h"
#include "tensord/lib/graph/functions/function_body.h"

namespace tensord {

// These turn functional control flow into Switch and Merge nodes, whose bodies can span tasks. They
// leave a node whose functions do not fit its types, or whose condition is no bool, to its kernel.

// For an If, the else branch and then the then branch; for a Case, its branches.
void LowerBranches(std::vector<FunctionBody> branches, CallSite& site);
void LowerWhile(FunctionBody condition, FunctionBody body, CallSite& site);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_FUNCTIONS_CONTROL_FLOW_LOWERING_H_
