#include "tensord/runtime/link/link_hub.h"

#include <algorithm>
#include <utility>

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
  MutexLock lock(mu_);
  for (const Incarnation device : link->peer().incarnations) links_[device].push_back(link);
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
  }
  on_loss_ ? on_loss_(link.peer().incarnations.front(), why, std::move(done)) : done(false);
}

void LinkHub::Shutdown() {
  shutdown_.Cancel(ShuttingDown());
  work_.CloseAndWait();
}

}  // namespace tensord
