// The gradients of the common ops, as formulas in other ops.
#ifndef TENSORD_LIB_GRAPH_FUNCTIONS_DERIVATIVES_H_
#define TENSORD_LIB_GRAPH_FUNCTIONS_DERIVATIVES_H_

#include <string_view>

#include "tensord/lib/graph/functions/expr.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// A node whose gradient is wanted.
struct Backward {
  const Node& node;
  Exprs x;   // Its inputs, of which there is at least one.
  Exprs y;   // Its outputs.
  Exprs dy;  // The gradient of each output.
};

// Returns the gradients of the first inputs. The others have none, and neither has an input that is
// not differentiable, whatever is returned for it.
using Derivative = Exprs (*)(const Backward&);

// Null for an op that has none here. They hold for real numbers only.
Derivative FindDerivative(std::string_view op);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_FUNCTIONS_DERIVATIVES_H_
