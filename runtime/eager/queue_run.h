#ifndef TENSORD_RUNTIME_EAGER_QUEUE_RUN_H_
#define TENSORD_RUNTIME_EAGER_QUEUE_RUN_H_

#include <memory>

#include "tensord/protobuf/eager_service.pb.h"
#include "tensord/runtime/eager/eager_context.h"

namespace tensord {

// What the requests of one StreamingEnqueue call share. They come one at a time.
struct EagerStream {
  // A client does not wait for an operation without outputs, and would miss its failure. So, as in
  // stock, that is reported by the next operation or sync.
  absl::Status unreported;
};

// Runs the request's items in order, each to its end, and stops at the first error. `stream`, which
// is null for a plain Enqueue, must last until `done` is called.
void RunQueue(std::shared_ptr<EagerContext> context, tensorflow::eager::EnqueueRequest request,
              EagerStream* stream, const Cancellation& cancellation,
              DoneWith<tensorflow::eager::EnqueueResponse> done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_EAGER_QUEUE_RUN_H_
