#ifndef TENSORD_LIB_GRAPH_OPTIMIZER_GRADIENT_GATES_H_
#define TENSORD_LIB_GRAPH_OPTIMIZER_GRADIENT_GATES_H_

#include "tensord/lib/graph/ir/device_set.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_builder.h"

namespace tensord {

// A TensorFlow 1 optimizer (`gate_gradients`) holds back each gradient of an op until all are
// computed (tf.tuple), so that no update changes a variable that the others still read. For matrix
// products and convolutions, this makes the gate wait only until their inputs have been read. So
// one gradient can travel while the next is computed, and one that nothing uses, as of a network's
// input, is dropped.
void OpenGradientGates(Graph& graph, const DeviceSet& devices, NameSource& names);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_OPTIMIZER_GRADIENT_GATES_H_
