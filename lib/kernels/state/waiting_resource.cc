#include "tensord/lib/kernels/state/waiting_resource.h"

#include <cstddef>
#include <utility>

#include "tensord/platform/exception_status.h"

namespace tensord {

WaitingResource::~WaitingResource() {
  for (auto& [id, call] : waiting_) {
    call.outcome = Aborted("The resource on which ", call.what, " waited was deleted");
  }
  FinishOnPools(waiting_);
}

void WaitingResource::Await(const StepContext& step, std::string_view what,
                            AtomicCall::Attempt attempt, Done done) {
  Submit(waiting_, {WaitingCall(step), what, std::move(attempt), std::move(done)});
}

void WaitingResource::Retry() {
  ChangeAndServe([](Calls& /*ended*/) {});
}

void WaitingResource::Serve(Calls& ended) {
  size_t ended_before = 0;
  do {
    ended_before = ended.size();
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      const auto current = next++;
      if (Advance(current->second)) ended.insert(waiting_.extract(current));
    }
  } while (ended.size() > ended_before);
}

bool WaitingResource::Advance(AtomicCall& call) {
  if (call.cancellation.cancelled()) {
    call.outcome = Cancelled(call.what, " operation was cancelled");
    return true;
  }
  const absl::StatusOr<bool> succeeded = CatchExceptions(call.attempt);
  call.outcome = succeeded.status();
  return succeeded.value_or(true);
}

}  // namespace tensord
