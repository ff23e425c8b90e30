#ifndef TENSORD_LIB_GRAPH_TESTING_GRAPH_TESTING_H_
#define TENSORD_LIB_GRAPH_TESTING_GRAPH_TESTING_H_

#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// Graphs for tests, one node a line:
//
//   y = Mul(x, two:0, ^ready) T=DT_INT32 _class=loc:@x @/job:ps/task:1
//
// Attrs are in the syntax of ParseAttrValue, without spaces. A type attr that is left out is float,
// and `N` counts the inputs. `Const() value=2` is a scalar, and a function is given by its name. A
// function's body follows its signature, and ends with its results and control outputs:
//
//   def Twice(x: float) -> (y: float)
//   sum = Add(x, x)
//   return sum:z:0, ^sum
tensorflow::GraphDef ParseGraph(std::string_view text);

// Stock's signatures, and kernels for Neg, Add and Fill of float, of which Neg fails for zero.
const OpRegistry& TestOps();

// worker 0, then ps 0 with two CPUs, then ps 1.
std::vector<Device> TestDevices();
const DeviceSet& TestDeviceSet();
inline constexpr DeviceId kWorker = 0, kPs0 = 1, kPs0Second = 2, kPs1 = 3;

Graph ImportGraph(std::string_view text);
// Imported, inlined and placed. The nodes whose names start with "out" are kept.
Graph PlacedGraph(std::string_view text);

std::vector<NodeId> NodesWithOp(const Graph& graph, std::string_view op);
// Throws if there is none.
const Node& NodeNamed(const Graph& graph, std::string_view name);
// What a node computes, as in "Add(x, Neg(2), ^ready)": a Const by its value, and a Placeholder or
// the source of a control edge by its name. Only for graphs without loops.
std::string Expression(const Graph& graph, std::string_view name);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_TESTING_GRAPH_TESTING_H_
