#include "tensord/runtime/rpc/admission/admission.h"

#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "tensord/runtime/core/shutting_down.h"
#include "tensord/runtime/rpc/admission/loopback.h"

namespace tensord {
namespace {

// These bound what strangers can cost.
constexpr size_t kMaxHeldChecks = 4096;
constexpr size_t kMaxUnknownHosts = 4096;
constexpr size_t kMaxLinesPerLogPeriod = 20;
constexpr std::chrono::minutes kLogPeriod(1);

constexpr int kMaxThreads = 16;
constexpr std::chrono::milliseconds kWatchPeriod(5);
// A host that has been waited for in vain still gets this long for the look-ups that it causes.
constexpr absl::Duration kWaitForLookUp = absl::Seconds(1);
// After this long a silence it is waited for anew.
constexpr std::chrono::minutes kUnknownHostMemory(2);
constexpr size_t kNamesInLog = 5;

}  // namespace

Admission::Admission(Options options)
    : options_(std::move(options)),
      hosts_(std::make_shared<NamedHosts>(options_.names)),
      allowed_names_(hosts_->Add(options_.allowed.names())),
      threads_(kMaxThreads) {}

std::shared_ptr<void> Admission::AddCluster(const TaskAddresses& cluster) {
  std::vector<std::string> hosts;
  for (const auto& [task, address] : cluster) {
    std::string host = address.substr(0, address.rfind(':'));
    if (!LoopbackInterface(host)) hosts.push_back(std::move(host));
  }
  return hosts_->Add(std::move(hosts));
}

bool Admission::IsAllowedWithoutNames(const Caller& caller) const {
  if (!caller.is_local) return options_.allowed.HasOtherHost(caller.address);
  return caller.user == geteuid() || caller.user == uid_t{0} ||
         options_.allowed.HasLocalUsers(caller.address);
}

void Admission::Check(const Caller& caller, absl::Duration max_wait, Done done) {
  if (IsAllowedWithoutNames(caller)) return done(absl::OkStatus());
  const Clock::time_point now = Clock::now();
  std::optional<absl::Status> verdict;
  {
    MutexLock lock(mu_);
    if (held_.size() >= kMaxHeldChecks) max_wait = absl::ZeroDuration();
    HeldCheck check{caller, FirstSeen(caller.address, now), now, max_wait, nullptr};
    verdict = caller.is_local ? Refuse(caller) : Decide(check, now);
    if (!verdict) {
      check.done = std::move(done);
      held_.push_back(std::move(check));
      if (!std::exchange(is_watching_, true)) threads_.Schedule([this] { WatchHeldChecks(); });
      return;
    }
  }
  done(*std::move(verdict));
}

std::optional<absl::Status> Admission::Decide(const HeldCheck& check, Clock::time_point now) {
  const NamedHosts::Match match = hosts_->Find(check.caller.address);
  const absl::Duration waited = absl::FromChrono(now - check.began);
  const bool is_stale = match == NamedHosts::Match::kStale;
  // A slow resolver must not lock the cluster out, nor a caller's haste skip the look-up.
  const absl::Duration wait_for_confirmation =
      std::min(std::max(check.max_wait, kWaitForLookUp), options_.wait_for_confirmation);
  if (match == NamedHosts::Match::kYes || (is_stale && waited >= wait_for_confirmation)) {
    unknown_hosts_.erase(check.caller.address);
    return absl::OkStatus();
  }
  const absl::Duration patience =
      hosts_->has_names() ? options_.wait_for_name : absl::ZeroDuration();
  const bool has_hope = (match == NamedHosts::Match::kPending && waited < kWaitForLookUp) ||
                        absl::FromChrono(now - check.first_seen) < patience;
  if (!is_stale && (!has_hope || waited >= check.max_wait)) return Refuse(check.caller);
  if (is_shut_down_) return ShuttingDown();
  return std::nullopt;
}

Admission::Clock::time_point Admission::FirstSeen(const IpAddress& host, Clock::time_point now) {
  if (unknown_hosts_.size() >= kMaxUnknownHosts) unknown_hosts_.clear();
  Sighting& seen = unknown_hosts_.try_emplace(host, Sighting{now, now}).first->second;
  if (now - std::exchange(seen.last, now) > kUnknownHostMemory) seen.first = now;
  return seen.first;
}

void Admission::WatchHeldChecks() {
  while (true) {
    std::this_thread::sleep_for(kWatchPeriod);
    const Clock::time_point now = Clock::now();
    MutexLock lock(mu_);
    for (auto check = held_.begin(); check != held_.end();) {
      if (std::optional<absl::Status> verdict = Decide(*check, now)) {
        threads_.Schedule([done = std::move(check->done), verdict = *std::move(verdict)]() mutable {
          done(std::move(verdict));
        });
        check = held_.erase(check);
        continue;
      }
      if (!check->is_logged && absl::FromChrono(now - check->began) > kWaitForLookUp) {
        check->is_logged = true;
        const std::string line = absl::StrCat("Holding the calls of ", check->caller.ToString());
        LOG_IF(INFO, IsNews(line))
            << line << ", in case a name of the cluster or of --allow_from comes to mean it."
            << DescribeUnresolvedNames();
      }
      ++check;
    }
    is_watching_ = !held_.empty();
    if (!is_watching_) return;
  }
}

absl::Status Admission::Refuse(const Caller& caller) {
  const std::string who = caller.ToString();
  const std::string entry = caller.is_local ? "localhost" : caller.address.ToString();
  const std::string reason = absl::StrCat(
      caller.is_local ? "from its own host it admits only its own user and root. To admit every "
                        "local user"
                      : "that is not the address of a host that its cluster names. To admit it",
      ", start the task with --allow_from=", entry, " or TENSORD_ALLOW_FROM=", entry, ".");
  absl::Status refusal =
      PermissionDenied("The task ", options_.task, " refuses ", who, ": ", reason);
  LOG_IF(WARNING, IsNews(who)) << "PERMISSION_DENIED: " << refusal.message()
                               << (caller.is_local ? "" : DescribeUnresolvedNames());
  return refusal;
}

bool Admission::IsNews(const std::string& event) {
  if (const Clock::time_point now = Clock::now(); now >= next_log_period_) {
    next_log_period_ = now + kLogPeriod;
    logged_.clear();
  }
  return logged_.size() < kMaxLinesPerLogPeriod && logged_.insert(event).second;
}

std::string Admission::DescribeUnresolvedNames() const {
  const std::vector<std::string> names = hosts_->UnresolvedNames(kNamesInLog);
  if (names.empty()) return "";
  return absl::StrCat(" No address is known for ", absl::CEscape(absl::StrJoin(names, ", ")),
                      names.size() == kNamesInLog ? ", and perhaps others." : ".");
}

void Admission::Shutdown() {
  {
    MutexLock lock(mu_);
    is_shut_down_ = true;
  }
  threads_.Drain();
}

}  // namespace tensord
