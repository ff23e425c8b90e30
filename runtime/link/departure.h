#ifndef TENSORD_RUNTIME_LINK_DEPARTURE_H_
#define TENSORD_RUNTIME_LINK_DEPARTURE_H_

#include <atomic>
#include <functional>
#include <memory>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "tensord/platform/timer.h"
#include "tensord/runtime/link/link_transfers.h"

namespace tensord {

// How a link ends without the loss of a tensor, when a task leaves its steps to a successor. That
// task announces the stages of link.proto's Departure, and the other heeds each. Afterwards every
// tensor is either with its receiver or still in its sender's step table. Thread-safe.
class LinkDeparture : public std::enable_shared_from_this<LinkDeparture> {
 public:
  // `timer` must run until the link has closed and failed its waiters.
  LinkDeparture(std::shared_ptr<LinkTransfers> transfers, Timer& timer)
      : transfers_(std::move(transfers)), timer_(timer) {}

  // For the task that leaves. A stage is announced once.
  void Announce(link::Departure stage);
  bool has_left() const { return announced_ == link::GONE; }
  void OnHeeded(link::Departure stage) { heeded_ = stage; }
  bool is_heeded(link::Departure stage) const { return heeded_ >= stage; }

  // For the other. `withdraw` ends the peer's waits for tensors, and returns false once the link
  // has closed.
  void OnAnnounced(link::Departure stage, std::function<bool()> withdraw);
  link::Departure peer_stage() const { return peer_stage_; }
  // These enclose the wait for a tensor that the peer wants. False if it is to stay here.
  bool BeginSend();
  void EndSend() { --num_sends_; }
  // Calls `then` once the tensors that have come are all unpacked and delivered.
  void AfterDeliveries(absl::AnyInvocable<void()> then);

 private:
  void HeedFreezing(std::function<bool()> withdraw);

  const std::shared_ptr<LinkTransfers> transfers_;
  Timer& timer_;
  std::atomic<link::Departure> announced_ = link::STAYING;
  std::atomic<link::Departure> heeded_ = link::STAYING;
  // A sender counts itself before it reads the stage, and HeedFreezing does the reverse. So one of
  // them sees the other.
  std::atomic<link::Departure> peer_stage_ = link::STAYING;
  std::atomic<int> num_sends_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_DEPARTURE_H_
