#include "tensord/runtime/link/link_hub.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "tensord/runtime/core/shutting_down.h"

namespace tensord {

LinkHub::LinkHub(LinkEnv env, LossHandler on_loss)
    : env_(std::move(env)),
      on_loss_(std::move(on_loss)),
      reader_watch_(env_.network.heartbeat_timer(), env_.pool) {}

void LinkHub::Accept(std::unique_ptr<Stream> stream) {
  InFlight::Ticket ticket = work_.Enter();
  if (!ticket) return;
  Link::Create(env_, *this, &reader_watch_, std::move(stream), std::move(ticket))->Start(shutdown_);
}

void LinkHub::Open(Dialer& dialer, Incarnation device, Done done) {
  InFlight::Ticket ticket = work_.Enter();
  if (!ticket) return done(shutdown_.status());
  bool may_open = false;
  {
    MutexLock lock(mu_);
    may_open = stage_ < link::FREEZING;
    if (may_open) ++num_opening_;
  }
  if (!may_open) return done(ShuttingDown());
  done = [this, done = std::move(done)](absl::Status outcome) mutable {
    {
      MutexLock lock(mu_);
      --num_opening_;
    }
    done(std::move(outcome));
  };
  dialer.Dial(shutdown_, [this, ticket = std::move(ticket), device,
                          done = std::move(done)](auto stream) mutable {
    if (!stream.ok()) return done(stream.status());
    const auto link = Link::Create(env_, *this, &reader_watch_, *std::move(stream), ticket);
    link->Greet(device, std::move(done));
    link->Start(shutdown_);
  });
}

std::shared_ptr<Link> LinkHub::Find(Incarnation device) const {
  MutexLock lock(mu_);
  const auto found = links_.find(device);
  return found == links_.end() ? nullptr : found->second.front();
}

void LinkHub::OnOpened(const std::shared_ptr<Link>& link) {
  std::optional<link::Departure> stage;
  std::vector<std::shared_ptr<Link>> older;
  {
    MutexLock lock(mu_);
    if (!is_sealed_) {
      stage = stage_;
      older = links_[link->peer().incarnations.front()];
      for (const Incarnation device : link->peer().incarnations) links_[device].push_back(link);
    }
  }
  if (!stage) return link->Close(ShuttingDown());
  // The peer may have closed those during an outage, unseen from here. Its host then answers with a
  // reset, which would otherwise fail the next step to use one.
  for (const std::shared_ptr<Link>& other : older) other->Ping();
  if (link->follows_departures()) link->departure().Announce(*stage);
}

void LinkHub::OnLeaving(const Link& link) {
  if (on_leaving_) on_leaving_(link.peer().incarnations.front());
}

std::vector<std::shared_ptr<Link>> LinkHub::OpenLinks() const {
  std::vector<std::shared_ptr<Link>> open;
  MutexLock lock(mu_);
  for (const auto& [device, links] : links_) {
    for (const std::shared_ptr<Link>& link : links) {
      if (link->peer().incarnations.front() == device) open.push_back(link);
    }
  }
  return open;
}

void LinkHub::Announce(link::Departure stage) {
  {
    MutexLock lock(mu_);
    stage_ = stage;
  }
  for (const std::shared_ptr<Link>& link : OpenLinks()) {
    if (link->follows_departures()) link->departure().Announce(stage);
  }
}

bool LinkHub::IsHeeded(link::Departure stage) const {
  {
    MutexLock lock(mu_);
    if (stage == link::FREEZING && num_opening_ > 0) return false;
  }
  return absl::c_all_of(OpenLinks(), [&](const std::shared_ptr<Link>& link) {
    return !link->follows_departures() || link->departure().is_heeded(stage);
  });
}

void LinkHub::DropUnfrozen() {
  {
    MutexLock lock(mu_);
    is_sealed_ = true;
  }
  for (const std::shared_ptr<Link>& link : OpenLinks()) {
    if (!link->departure().is_heeded(link::FREEZING)) link->Close(ShuttingDown());
  }
}

void LinkHub::ReleaseLosses() {
  std::vector<absl::AnyInvocable<void(bool)>> losses;
  {
    MutexLock lock(mu_);
    if (held_losses_) losses = *std::exchange(held_losses_, std::nullopt);
  }
  for (auto& report : losses) report(/*is_running=*/false);
}

bool LinkHub::AnnounceGone() {
  {
    MutexLock lock(mu_);
    if (!held_losses_) held_losses_.emplace();
  }
  bool has_told_all = true;
  for (const std::shared_ptr<Link>& link : OpenLinks()) {
    if (link->is_flushed()) {
      link->departure().Announce(link::GONE);
    } else {
      has_told_all = false;
    }
  }
  return has_told_all;
}

void LinkHub::OnLost(const Link& link, const absl::Status& why,
                     absl::AnyInvocable<void(bool)> done) {
  {
    MutexLock lock(mu_);
    for (const Incarnation device : link.peer().incarnations) {
      auto& links = links_[device];
      links.erase(std::remove_if(links.begin(), links.end(),
                                 [&](const auto& open) { return open.get() == &link; }),
                  links.end());
      if (links.empty()) links_.erase(device);
    }
    if (held_losses_) return held_losses_->push_back(std::move(done));
  }
  on_loss_ ? on_loss_(link.peer().incarnations.front(), why, std::move(done)) : done(false);
}

void LinkHub::Shutdown() {
  shutdown_.Cancel(ShuttingDown());
  work_.CloseAndWait();
}

}  // namespace tensord
