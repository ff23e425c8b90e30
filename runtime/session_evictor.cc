#include "tensord/runtime/session_evictor.h"

#include <future>
#include <string>
#include <utility>

#include "tensord/lib/framework/variable_list.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/memory_shortage.h"
#include "tensord/runtime/master.h"
#include "tensord/runtime/session_mgr.h"

namespace tensord {
namespace {

// Bounds the wait of a thread that holds a lock which the closing needs.
constexpr std::chrono::seconds kLongestEviction(5);
// A task that is simply full should not go through its sessions for each refusal.
constexpr std::chrono::milliseconds kRetryDelay(100);

}  // namespace

SessionEvictor::SessionEvictor(Master& master, SessionMgr& sessions, std::vector<Device> devices,
                               ThreadPool& pool)
    : master_(master), sessions_(sessions), devices_(std::move(devices)), pool_(pool) {
  sessions.OnEviction([&master](const std::string& handle) { master.CloseEvicted(handle); });
  offer_ = OfferOnShortage([this](double bytes) { return EvictOne(bytes); });
}

SessionEvictor::~SessionEvictor() {
  offer_ = nullptr;
  evictions_.CloseAndWait();
}

bool SessionEvictor::CouldFit(double bytes) const {
  for (const Device& device : devices_) {
    for (const VariableRef& variable : ListVariables(*device.resources)) {
      bytes += static_cast<double>(variable->num_bytes());
    }
  }
  return bytes <= static_cast<double>(MemoryLimitBytes());
}

// Closing runs destructors and callbacks, so it cannot use the thread that is allocating.
bool SessionEvictor::EvictOne(double bytes) {
  if (Clock::now() < next_try_) return false;
  std::packaged_task<bool()> evict([this, bytes] {
    const KeepOffersScope scope;
    if (!CouldFit(bytes)) return false;
    master_.CollectAbandoned(Master::Report::kNewlyAbandoned);
    sessions_.CollectAbandoned();
    return sessions_.EvictAbandoned("--max_memory_mb");
  });
  std::future<bool> evicted = evict.get_future();
  pool_.ScheduleBlocking(
      [ticket = evictions_.Enter(), evict = std::move(evict)]() mutable { evict(); });
  if (evicted.wait_for(kLongestEviction) == std::future_status::ready && evicted.get()) return true;
  next_try_ = Clock::now() + kRetryDelay;
  return false;
}

}  // namespace tensord
