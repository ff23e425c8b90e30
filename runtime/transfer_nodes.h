// Reads the _Recv nodes of a partition that has not been checked yet.
#ifndef TENSORD_RUNTIME_TRANSFER_NODES_H_
#define TENSORD_RUNTIME_TRANSFER_NODES_H_

#include "tensord/lib/framework/rendezvous.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

bool IsRecv(const tensorflow::NodeDef& node);
// Whether the other end is the client: a feed or a fetch.
bool IsClientTerminated(const tensorflow::NodeDef& node);
// A missing attr reads as empty.
Edge EdgeOf(const tensorflow::NodeDef& node);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_TRANSFER_NODES_H_
