#ifndef TENSORD_RUNTIME_RENDEZVOUS_OFFERED_EDGES_H_
#define TENSORD_RUNTIME_RENDEZVOUS_OFFERED_EDGES_H_

#include <string_view>
#include <vector>

#include "tensord/lib/framework/rendezvous.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// What a partition receives from `task` in every step. If that task starts the step, it can offer
// these in RunGraph, and so send them without being asked.
std::vector<EdgeId> EdgesAlwaysReceivedFrom(std::string_view task,
                                            const tensorflow::GraphDef& partition);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RENDEZVOUS_OFFERED_EDGES_H_
