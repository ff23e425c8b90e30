// How _Send and _Recv nodes spell their edge.
#ifndef TENSORD_LIB_GRAPH_IR_TRANSFER_NODES_H_
#define TENSORD_LIB_GRAPH_IR_TRANSFER_NODES_H_

#include <string>

#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/graph/ir/node_builder.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// The two ends of an edge. The _Send is yet to get its input.
NodeBuilder SendOf(const Edge& edge, DataType dtype, std::string name);
NodeBuilder RecvOf(const Edge& edge, DataType dtype, std::string name);

// These take nodes that have not been checked yet. A missing attr reads as empty.
bool IsSend(const tensorflow::NodeDef& node);
bool IsRecv(const tensorflow::NodeDef& node);
// Whether the other end is the client: a feed or a fetch.
bool IsClientTerminated(const tensorflow::NodeDef& node);
Edge EdgeOf(const tensorflow::NodeDef& node);

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_TRANSFER_NODES_H_
