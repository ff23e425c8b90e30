#ifndef TENSORD_RUNTIME_EAGER_EAGER_PEER_H_
#define TENSORD_RUNTIME_EAGER_EAGER_PEER_H_

#include "tensord/protobuf/eager_service.pb.h"
#include "tensord/runtime/core/call_options.h"

namespace tensord {

// The EagerService of another task. A WorkerInterface that can reach it is also one of these.
// Thread-safe.
class EagerPeer {
 public:
  virtual ~EagerPeer() = default;

  virtual void Enqueue(const CallOptions& options, const tensorflow::eager::EnqueueRequest& request,
                       DoneWith<tensorflow::eager::EnqueueResponse> done) = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_EAGER_EAGER_PEER_H_
