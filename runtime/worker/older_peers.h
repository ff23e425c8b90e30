#ifndef TENSORD_RUNTIME_WORKER_OLDER_PEERS_H_
#define TENSORD_RUNTIME_WORKER_OLDER_PEERS_H_

#include "tensord/protobuf/graph.pb.h"
#include "tensord/runtime/core/worker_cache.h"

namespace tensord {

// TensorFlow 1 numbers the frames of loops in another way, and a tensor that crosses tasks within a
// loop is known by that number. This gives kNamedFramesAttr to each _Send and _Recv of `partition`
// whose other end is such a task.
//
// A graph's version cannot tell, as a new client that imports an old graph takes on its version. So
// the tasks are asked, but only for an old graph with a loop. Fails if one cannot be reached.
// `partition` must last until `done` is called.
void MarkTransfersWithOlderPeers(tensorflow::GraphDef& partition, WorkerCache& workers,
                                 const Cancellation& cancellation, Done done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_OLDER_PEERS_H_
