#include "tensord/platform/memory_shortage.h"

#include <atomic>
#include <cstdint>
#include <list>
#include <utility>

#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

struct Offers {
  Mutex mu;
  std::list<std::function<bool(double)>> all ABSL_GUARDED_BY(mu);
  std::atomic<uint64_t> num_taken = 0;  // Only tells a thread that another has freed something.
};

thread_local int num_scopes = 0;

Offers& TheOffers() {
  static auto* const offers = new Offers();
  return *offers;
}

}  // namespace

std::shared_ptr<void> OfferOnShortage(std::function<bool(double)> give_up) {
  Offers& offers = TheOffers();
  MutexLock lock(offers.mu);
  const auto offer = offers.all.insert(offers.all.end(), std::move(give_up));
  return {&offers, [offer](Offers* owner) {
            MutexLock withdrawing(owner->mu);
            owner->all.erase(offer);
          }};
}

KeepOffersScope::KeepOffersScope() { ++num_scopes; }
KeepOffersScope::~KeepOffersScope() { --num_scopes; }

void GiveUpUntil(double bytes, absl::FunctionRef<bool()> has_room) {
  if (num_scopes > 0) return;
  const KeepOffersScope scope;
  Offers& offers = TheOffers();
  const uint64_t taken_before = offers.num_taken;
  MutexLock lock(offers.mu);
  if (offers.num_taken != taken_before && has_room()) return;  // Another thread has made some.
  for (const std::function<bool(double)>& give_up : offers.all) {
    while (give_up(bytes)) {
      ++offers.num_taken;
      if (has_room()) return;
    }
  }
}

}  // namespace tensord
