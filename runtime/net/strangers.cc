#include "tensord/runtime/net/strangers.h"

#include <sys/resource.h>

#include <algorithm>

#include "absl/log/log.h"

namespace tensord {

size_t Strangers::DefaultLimit() {
  constexpr rlim_t kMost = 4096;
  rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::clamp<rlim_t>(files.rlim_cur / 4, 1, kMost);
}

Strangers::Place Strangers::Enter() {
  const Cancellation signal;
  decltype(places_)::node_type oldest;
  uint64_t number = 0;
  {
    MutexLock lock(mu_);
    if (places_.size() >= limit_) oldest = places_.extract(places_.begin());
    number = num_entered_++;
    places_.emplace(number, signal);
  }
  if (oldest) {
    LOG_EVERY_N_SEC(WARNING, 10) << "Closing the oldest of " << limit_
                                 << " connections whose callers have not been admitted";
    oldest.mapped().Cancel(Unavailable("Too many callers have yet to be admitted"));
  }
  return {new Cancellation(signal), [self = shared_from_this(), number](const Cancellation* place) {
            delete place;
            MutexLock lock(self->mu_);
            self->places_.erase(number);
          }};
}

}  // namespace tensord
