#include "tensord/runtime/link/departure.h"

#include "tensord/runtime/net/async_wait.h"

namespace tensord {
namespace {

constexpr absl::Duration kPollPeriod = absl::Milliseconds(1);

}  // namespace

void LinkDeparture::Announce(link::Departure stage) {
  if (stage <= announced_) return;
  transfers_->Post([&](Outbox& outbox) {
    if (stage <= announced_) return;
    announced_ = stage;
    outbox.AddItem().set_departure(stage);
  });
}

void LinkDeparture::OnAnnounced(link::Departure stage, std::function<bool()> withdraw) {
  if (stage <= peer_stage_) return;
  peer_stage_ = stage;
  if (stage == link::FREEZING) HeedFreezing(std::move(withdraw));
  if (stage != link::LEAVING) return;
  transfers_->Post([](Outbox& outbox) { outbox.AddItem().set_heeded(link::LEAVING); });
}

bool LinkDeparture::BeginSend() {
  ++num_sends_;
  if (peer_stage_ < link::FREEZING) return true;
  EndSend();
  return false;
}

// An item would overtake the rest of a large tensor, so the answer waits for an empty outbox.
void LinkDeparture::HeedFreezing(std::function<bool()> withdraw) {
  if (!withdraw()) return;
  bool has_answered = false;
  if (num_sends_ == 0 && !transfers_->is_packing()) {
    transfers_->Post([&](Outbox& outbox) {
      has_answered = outbox.empty();
      if (has_answered) outbox.AddItem().set_heeded(link::FREEZING);
    });
  }
  if (has_answered) return;
  WaitForAny(timer_, {}, kPollPeriod,
             [self = shared_from_this(), withdraw = std::move(withdraw)]() mutable {
               self->HeedFreezing(std::move(withdraw));
             });
}

void LinkDeparture::AfterDeliveries(absl::AnyInvocable<void()> then) {
  if (!transfers_->is_unpacking()) return then();
  WaitForAny(timer_, {}, kPollPeriod,
             [self = shared_from_this(), then = std::move(then)]() mutable {
               self->AfterDeliveries(std::move(then));
             });
}

}  // namespace tensord
