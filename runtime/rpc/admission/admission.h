#ifndef TENSORD_RUNTIME_RPC_ADMISSION_ADMISSION_H_
#define TENSORD_RUNTIME_RPC_ADMISSION_ADMISSION_H_

#include <chrono>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "tensord/platform/blocking_threads.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/rpc/admission/allow_list.h"
#include "tensord/runtime/rpc/admission/caller.h"
#include "tensord/runtime/rpc/admission/named_hosts.h"

namespace tensord {

// Decides who may use a task without a certificate: the hosts of its clusters, its own user and
// root, and those of an AllowList. docs/security.md has the rules. No call blocks. Thread-safe.
class Admission {
 public:
  struct Options {
    std::string task;  // For errors.
    AllowList allowed;
    NamedHosts::Options names;
    // An unknown host may be a task whose name has yet to follow it. DNS caches often keep an old
    // address, or an absence, for 30 s.
    absl::Duration wait_for_name = absl::Seconds(40);
    // For the resolver to say that a known host still has its name.
    absl::Duration wait_for_confirmation = absl::Seconds(5);
  };

  explicit Admission(Options options);
  ~Admission() { Shutdown(); }

  // Admits the hosts of `cluster` until the result is dropped.
  [[nodiscard]] std::shared_ptr<void> AddCluster(const TaskAddresses& cluster);

  // Gives OK or PERMISSION_DENIED, and logs the latter at a bounded rate. It waits for names for
  // `max_wait` at most, or for a second if one has to be confirmed.
  void Check(const Caller& caller, absl::Duration max_wait, Done done);

  // Ends the checks that wait, and any later one that would, with UNAVAILABLE.
  void Shutdown();

 private:
  using Clock = std::chrono::steady_clock;

  struct HeldCheck {
    Caller caller;
    Clock::time_point first_seen;  // Its host, so that a stranger is waited for only once.
    Clock::time_point began;
    absl::Duration max_wait;
    Done done;
    bool is_logged = false;
  };
  struct Sighting {
    Clock::time_point first;
    Clock::time_point last;
  };

  bool IsAllowedWithoutNames(const Caller& caller) const;
  // Nothing if it is to wait.
  std::optional<absl::Status> Decide(const HeldCheck& check, Clock::time_point now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  Clock::time_point FirstSeen(const IpAddress& host, Clock::time_point now)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void WatchHeldChecks();
  absl::Status Refuse(const Caller& caller) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Whether to log the event now.
  bool IsNews(const std::string& event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  std::string DescribeUnresolvedNames() const;

  const Options options_;
  const std::shared_ptr<NamedHosts> hosts_;
  const std::shared_ptr<void> allowed_names_;

  Mutex mu_;
  std::list<HeldCheck> held_ ABSL_GUARDED_BY(mu_);
  std::map<IpAddress, Sighting> unknown_hosts_ ABSL_GUARDED_BY(mu_);
  std::set<std::string> logged_ ABSL_GUARDED_BY(mu_);
  Clock::time_point next_log_period_ ABSL_GUARDED_BY(mu_);
  bool is_watching_ ABSL_GUARDED_BY(mu_) = false;
  bool is_shut_down_ ABSL_GUARDED_BY(mu_) = false;
  BlockingThreads threads_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_ADMISSION_ADMISSION_H_
