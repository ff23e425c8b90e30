#ifndef TENSORD_RUNTIME_MASTER_SCOPED_CALL_H_
#define TENSORD_RUNTIME_MASTER_SCOPED_CALL_H_

#include <memory>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/completion.h"
#include "tensord/platform/timer.h"

namespace tensord {

// A client's call while it runs. It keeps its owner, a master or a session, from finishing its
// closing, and joins the ways in which the call may be cut short.
struct ScopedCall {
  // Null if `work` is closed.
  static std::shared_ptr<ScopedCall> Begin(InFlight& work, const Cancellation& by_caller,
                                           const Cancellation& by_owner);

  InFlight::Ticket ticket;
  Cancellation cancellation;
  Cancellation::Subscription on_caller_cancel;
  Cancellation::Subscription on_owner_cancel;
  Timer::Alarm timeout;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_SCOPED_CALL_H_
