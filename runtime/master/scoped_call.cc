#include "tensord/runtime/master/scoped_call.h"

#include "absl/log/log.h"

namespace tensord {

std::shared_ptr<ScopedCall> ScopedCall::Begin(InFlight& work, const Cancellation& by_caller,
                                              const Cancellation& by_owner) {
  auto call = std::make_shared<ScopedCall>();
  call->ticket = work.Enter();
  if (!call->ticket) return nullptr;
  call->on_owner_cancel = by_owner.Propagate(call->cancellation);
  call->on_caller_cancel =
      by_caller.OnCancel([signal = call->cancellation](const absl::Status& why) {
        LOG(INFO) << "Cancelling a client's call on every task: " << why.message();
        signal.Cancel(why);
      });
  return call;
}

}  // namespace tensord
