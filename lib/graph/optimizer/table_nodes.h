// The kinds of node that an optimizer's formula over a table is made of.
#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_TABLE_NODES_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_TABLE_NODES_H_

#include <optional>

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// Whether its first output is a float or a double, and no reference.
bool GivesFloats(const Node& node);

// An Identity, or arithmetic on one or two operands of float or double. It fails only for shapes
// that do not broadcast.
bool IsElementwise(const Node& node);

// An UnsortedSegmentSum of float or double, which is how a sparse gradient becomes dense.
bool IsDensification(const Node& node);

// The value of a Const with a few elements.
std::optional<Tensor> TinyConstant(const Node& node);
// That of a scalar one, if it is a float, a double or an index.
std::optional<double> ScalarConstant(const Node& node);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_TABLE_NODES_H_
