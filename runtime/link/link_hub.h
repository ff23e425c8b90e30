#ifndef TENSORD_RUNTIME_LINK_LINK_HUB_H_
#define TENSORD_RUNTIME_LINK_LINK_HUB_H_

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/link/link.h"
#include "tensord/runtime/net/dialer.h"

namespace tensord {

// A task's links: it opens them, accepts them, and finds them by the peer's devices. Thread-safe.
class LinkHub final : private Link::Observer {
 public:
  // As Link::Observer::OnLost, for the task that has `device`.
  using LossHandler = std::function<void(Incarnation device, const absl::Status& why,
                                         absl::AnyInvocable<void(bool)> done)>;

  // All that `env` refers to must last until Shutdown. Without `on_loss`, the peer of a broken link
  // is taken for lost.
  explicit LinkHub(LinkEnv env, LossHandler on_loss = nullptr);
  ~LinkHub() override { Shutdown(); }

  // For a stream whose first byte is the greeting's.
  void Accept(std::unique_ptr<Stream> stream);
  // Opens a link to the task with that device, after which Find gives it. That fails where a proxy
  // for gRPC has the address.
  void Open(Dialer& dialer, Incarnation device, Done done);
  // Whichever end opened it. Null if there is none.
  std::shared_ptr<Link> Find(Incarnation device) const;

  // `leaving` gets a device of each peer that is about to leave. Set it before any other call.
  void OnPeerLeaving(std::function<void(Incarnation)> leaving) { on_leaving_ = std::move(leaving); }

  // The stages of this task's own departure (departure.h). From FREEZING on, it opens no link.
  void Announce(link::Departure stage);
  // By every peer that knows of departures.
  bool IsHeeded(link::Departure stage) const;
  // Breaks the links whose peers have not heeded FREEZING, and any that come later.
  void DropUnfrozen();
  // Announces GONE on each link that has sent all else. Returns whether that is all of them.
  bool AnnounceGone();
  // A peer hangs up on GONE. That would fail the suspended steps, and their errors would reach the
  // peers that have yet to be told. So from AnnounceGone until this, a lost link fails no one.
  void ReleaseLosses();
  bool empty() const { return OpenLinks().empty(); }

  // Breaks the links and waits until they have closed. Later ones fail.
  void Shutdown();

 private:
  std::vector<std::shared_ptr<Link>> OpenLinks() const;
  void OnOpened(const std::shared_ptr<Link>& link) override;
  void OnLeaving(const Link& link) override;
  void OnLost(const Link& link, const absl::Status& why,
              absl::AnyInvocable<void(bool)> done) override;

  const LinkEnv env_;
  const LossHandler on_loss_;
  std::function<void(Incarnation)> on_leaving_;
  const ReaderWatch reader_watch_;
  const Cancellation shutdown_;
  InFlight work_;
  mutable Mutex mu_;
  link::Departure stage_ ABSL_GUARDED_BY(mu_) = link::STAYING;
  int num_opening_ ABSL_GUARDED_BY(mu_) = 0;
  bool is_sealed_ ABSL_GUARDED_BY(mu_) = false;
  std::optional<std::vector<absl::AnyInvocable<void(bool)>>> held_losses_ ABSL_GUARDED_BY(mu_);
  // Two tasks may each open one at the same moment.
  absl::flat_hash_map<Incarnation, std::vector<std::shared_ptr<Link>>> links_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_LINK_HUB_H_
