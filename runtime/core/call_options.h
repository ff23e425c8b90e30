#ifndef TENSORD_RUNTIME_CORE_CALL_OPTIONS_H_
#define TENSORD_RUNTIME_CORE_CALL_OPTIONS_H_

#include <atomic>
#include <memory>
#include <utility>

#include "absl/time/time.h"
#include "tensord/lib/framework/cancellation.h"

namespace tensord {

class TensorLink;

// A connection that calls come by, for those who must know later whether its caller is still there.
struct CallerConnection {
  std::atomic<bool> is_open = true;
};

// How one call to a master or a worker may end early.
struct CallOptions {
  CallOptions() = default;
  explicit CallOptions(Cancellation cancellation) : cancellation(std::move(cancellation)) {}

  Cancellation cancellation;
  // These four concern the network, so a call within the process ignores them.
  absl::Duration timeout = absl::InfiniteDuration();
  bool wait_for_task = false;  // Otherwise a task that is not up gives UNAVAILABLE at once.
  bool one_way = false;        // Allows the call to end, with OK, once it has been queued.
  // Marks the error AsLeftForSuccessor if the task could not be reached, or has refused the call
  // unread.
  bool may_repeat = false;
  // The link that the call came by, if any.
  std::shared_ptr<TensorLink> link;
  // Null for a call from within the process.
  std::shared_ptr<const CallerConnection> caller;
};

// The signature of a master's or a worker's method whose messages are plain protos.
#define TENSORD_METHOD(Name)                                               \
  void Name(const CallOptions& options, tensorflow::Name##Request request, \
            DoneWith<tensorflow::Name##Response> done)
// Declarations of one, to apply to a list of methods.
#define TENSORD_VIRTUAL_METHOD(Name) virtual TENSORD_METHOD(Name) = 0;
#define TENSORD_OVERRIDE_METHOD(Name) TENSORD_METHOD(Name) override;

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_CALL_OPTIONS_H_
