// Finds the sessions that a client or a master has left without closing them.
#ifndef TENSORD_RUNTIME_CORE_ABANDONED_SESSIONS_H_
#define TENSORD_RUNTIME_CORE_ABANDONED_SESSIONS_H_

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/core/idle_time.h"

namespace tensord {

// The connections by which a session has been used. It is abandoned while none of them is open,
// unless it was created from within the process. Thread-compatible.
class SessionCallers {
 public:
  using Clock = std::chrono::steady_clock;

  explicit SessionCallers(const CallOptions& creation) : is_local_(!creation.caller) {
    RecordCall(creation);
  }

  void RecordCall(const CallOptions& call);
  bool has_connection() const;
  Clock::time_point last_call() const { return last_call_; }
  // Any call resets it.
  IdleTime& idle_time() { return idle_time_; }

  // As of the latest pass, unless it has been called since.
  bool is_abandoned() const { return abandoned_for_.has_value(); }

  // For a worker's session, whose master says that the client has gone. That holds until the next
  // call, and no longer than the master keeps saying so.
  void RecordClientHasGone() { client_gone_at_ = Clock::now(); }
  bool has_client_gone() const;

 private:
  friend class AbandonedSessions;

  void ForgetClosedConnections();

  bool is_local_;
  absl::flat_hash_set<std::shared_ptr<const CallerConnection>> connections_;
  Clock::time_point last_call_;
  IdleTime idle_time_;
  std::optional<IdleTime> abandoned_for_;
  std::optional<Clock::time_point> client_gone_at_;
  bool was_overdue_ = false;
};

// One pass over a table of sessions.
class AbandonedSessions {
 public:
  // `options` must outlive this.
  explicit AbandonedSessions(const FaultOptions& options) : options_(options) {}

  // Returns true if the session's steps should be cancelled: it is abandoned, and has had no call
  // for the peer timeout. It says so once.
  bool Consider(const std::string& handle, SessionCallers& callers, bool owns_state);

  // Those to close, each of which it logs. A session that owns state goes only by its age. Of the
  // others no more than the limit stay: the ones that were called last.
  std::vector<std::string> Surplus() &&;

 private:
  const FaultOptions& options_;
  std::vector<std::pair<SessionCallers::Clock::time_point, std::string>> stateless_;
  std::vector<std::string> expired_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_ABANDONED_SESSIONS_H_
