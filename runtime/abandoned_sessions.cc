#include "tensord/runtime/abandoned_sessions.h"

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/time/time.h"

namespace tensord {

void SessionCallers::Note(const CallOptions& call) {
  if (!call.caller.empty()) connections_.insert(call.caller);
  if (call.link) link_ = call.link;
  last_call_ = Clock::now();
  was_overdue_ = false;
}

bool AbandonedSessions::Consider(const std::string& handle, SessionCallers& callers) {
  if (callers.last_call_ >= open_.listed_at()) return false;
  absl::erase_if(callers.connections_,
                 [&](const std::string& caller) { return !open_.MayInclude(caller); });
  if (callers.is_local_ || !callers.connections_.empty() || !callers.link_.expired()) return false;
  abandoned_.emplace_back(callers.last_call_, handle);
  return absl::FromChrono(open_.listed_at() - callers.last_call_) >= options_.peer_timeout &&
         !std::exchange(callers.was_overdue_, true);
}

std::vector<std::string> AbandonedSessions::Surplus() && {
  absl::c_sort(abandoned_);
  std::vector<std::string> surplus;
  for (size_t i = 0; i + options_.max_abandoned_sessions < abandoned_.size(); ++i) {
    surplus.push_back(std::move(abandoned_[i].second));
    LOG_EVERY_N_SEC(WARNING, 10) << "Closing the session " << absl::CEscape(surplus.back())
                                 << ", the oldest of more than " << options_.max_abandoned_sessions
                                 << " that have no connection (--max_abandoned_sessions)";
  }
  return surplus;
}

}  // namespace tensord
