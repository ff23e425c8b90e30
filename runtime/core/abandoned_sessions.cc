#include "tensord/runtime/core/abandoned_sessions.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/time/time.h"

namespace tensord {

void SessionCallers::RecordCall(const CallOptions& call) {
  if (call.caller && connections_.insert(call.caller).second) ForgetClosedConnections();
  last_call_ = Clock::now();
  idle_time_.Reset(last_call_);
  abandoned_for_.reset();
  client_gone_at_.reset();
  was_overdue_ = false;
}

void SessionCallers::ForgetClosedConnections() {
  absl::erase_if(connections_, [](const auto& connection) { return !connection->is_open; });
}

bool SessionCallers::has_connection() const {
  return is_local_ || absl::c_any_of(connections_, [](const auto& connection) {
           return connection->is_open.load();
         });
}

bool SessionCallers::has_client_gone() const {
  return client_gone_at_ &&
         absl::FromChrono(Clock::now() - *client_gone_at_) < 2 * kAbandonedSessionPeriod;
}

bool AbandonedSessions::Consider(const std::string& handle, SessionCallers& callers,
                                 bool owns_state) {
  callers.ForgetClosedConnections();
  if (callers.is_local_ || !callers.connections_.empty()) return false;
  if (!callers.abandoned_for_) callers.abandoned_for_.emplace();
  const absl::Duration age =
      callers.abandoned_for_->Check(std::min(kAbandonedSessionPeriod, options_.peer_timeout));
  if (!owns_state) {
    stateless_.emplace_back(callers.last_call_, handle);
  } else if (age > options_.abandoned_session_time) {
    expired_.push_back(handle);
  }
  return absl::FromChrono(SessionCallers::Clock::now() - callers.last_call_) >=
             options_.peer_timeout &&
         !std::exchange(callers.was_overdue_, true);
}

std::vector<std::string> AbandonedSessions::Surplus() && {
  std::vector<std::string> surplus = std::move(expired_);
  for (const std::string& handle : surplus) {
    LOG(WARNING) << "Closing the session " << absl::CEscape(handle)
                 << " and dropping its state: it has had no connection for "
                 << options_.abandoned_session_time << " (--abandoned_session_seconds)";
  }
  absl::c_sort(stateless_);
  for (size_t i = 0; i + options_.max_abandoned_sessions < stateless_.size(); ++i) {
    surplus.push_back(std::move(stateless_[i].second));
    LOG(WARNING) << "Closing the session " << absl::CEscape(surplus.back())
                 << ", the oldest of more than " << options_.max_abandoned_sessions
                 << " that have no connection and own no state (--max_abandoned_sessions)";
  }
  return surplus;
}

}  // namespace tensord
