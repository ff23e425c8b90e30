#include "tensord/runtime/net/network.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "tensord/platform/thread_loan.h"
#include "tensord/runtime/core/shutting_down.h"
#include "tensord/runtime/net/heartbeat.h"

namespace tensord {
namespace {

constexpr absl::Duration kTlsReloadPeriod = absl::Seconds(1);

}  // namespace

Network::Network(Timer& timer, absl::Duration peer_timeout, std::shared_ptr<TlsContext> tls)
    : timer_(timer),
      peer_timeout_(peer_timeout),
      tls_(std::move(tls)),
      beats_(heartbeat_timer_.Every(Heartbeat::Period(peer_timeout), [this] { Beat(); })) {
  if (tls_) reloads_ = timer.Every(kTlsReloadPeriod, [tls = tls_] { tls->Reload(); });
}

absl::Status Network::Add(const std::shared_ptr<Member>& member) {
  MutexLock lock(mu_);
  if (is_stopped_) return ShuttingDown();
  if (members_.size() == members_.capacity()) {
    const auto has_gone = [](const std::weak_ptr<Member>& each) { return each.expired(); };
    members_.erase(std::remove_if(members_.begin(), members_.end(), has_gone), members_.end());
    members_.reserve(2 * members_.size());
  }
  members_.push_back(member);
  return absl::OkStatus();
}

std::vector<std::shared_ptr<Network::Member>> Network::Members() {
  std::vector<std::shared_ptr<Member>> members;
  MutexLock lock(mu_);
  for (const std::weak_ptr<Member>& each : members_) {
    if (auto member = each.lock()) members.push_back(std::move(member));
  }
  return members;
}

void Network::Beat() {
  const NoThreadLoans only_heartbeats;
  for (const auto& member : Members()) member->Beat();
}

bool Network::is_flushed() {
  return absl::c_all_of(Members(), [](const auto& member) { return member->is_flushed(); });
}

void Network::Stop() {
  {
    MutexLock lock(mu_);
    is_stopped_ = true;
  }
  for (const auto& member : Members()) member->Close(ShuttingDown());
  heartbeat_timer_.Stop();
  poller_.Stop();
}

}  // namespace tensord
