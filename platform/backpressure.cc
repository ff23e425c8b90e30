#include "tensord/platform/backpressure.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tensord/platform/memory.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/memory_shortage.h"
#include "tensord/platform/monotonic_clock.h"

namespace tensord {
namespace {

constexpr double kReserveShare = 0.25;
// For how long the oldest waits while no one is served: for the reserve, and for its own bytes.
constexpr absl::Duration kPatienceForReserve = absl::Seconds(2);
constexpr absl::Duration kPatienceForRoom = absl::Seconds(10);
constexpr absl::Duration kLesserReserveLifetime = absl::Minutes(10);
// Measuring is a system call. A thousand senders may each use their allowance at once.
constexpr double kMaxUnmeasuredBytes = 16 << 20;
constexpr double kUnmeasuredShare = 1.0 / 1024;
// Those far back in the queue ask less often.
constexpr absl::Duration kFirstRetryDelay = absl::Milliseconds(1);
constexpr absl::Duration kRetryDelayPerPlace = absl::Microseconds(250);

Backpressure::Reading MeasureThisProcess() {
  const auto limit = static_cast<double>(MemoryLimitBytes());
  const double held =
      static_cast<double>(UsedMemoryBytes()) - static_cast<double>(IdleBlockBytes());
  return {limit, limit - held, absl::Nanoseconds(MonotonicNanos())};
}

}  // namespace

Backpressure& Backpressure::OfThisProcess() {
  static auto* const backpressure = new Backpressure(MeasureThisProcess);
  return *backpressure;
}

bool Backpressure::Sender::TryAllocate(size_t bytes, absl::FunctionRef<bool()> has_unfinished,
                                       absl::FunctionRef<bool()> allocate) {
  if (bytes < kMinBytes) {
    allocate();
    return true;
  }
  // An abandoned session is closed for this only once waiting has not helped.
  const auto allocate_from_spare = [&] {
    const KeepOffersScope keep_sessions;
    return allocate();
  };
  unmeasured_allowance_ -= static_cast<double>(bytes);
  if (unmeasured_allowance_ >= 0 && allocate_from_spare()) return true;
  const Reading reading = owner_.measure_();
  const bool is_short =
      reading.free_bytes - static_cast<double>(bytes) < reading.limit_bytes * kReserveShare;
  const Verdict verdict =
      owner_.Judge(*this, static_cast<double>(bytes), reading, is_short && has_unfinished());
  if (verdict == Verdict::kWait) return false;
  // It keeps its place meanwhile, so that those behind it count its bytes.
  if (verdict == Verdict::kLastTry ? allocate() : allocate_from_spare()) {
    owner_.RecordService(*this, reading.clock);
  } else if (verdict == Verdict::kTry) {
    unmeasured_allowance_ = 0;
    return false;
  }
  Leave();
  return true;
}

void Backpressure::Sender::Leave() {
  if (!place_) return;
  MutexLock lock(owner_.mu_);
  owner_.queue_.erase(*place_);
  place_.reset();
}

Backpressure::Verdict Backpressure::Judge(Sender& sender, double bytes, const Reading& reading,
                                          bool has_unfinished) {
  MutexLock lock(mu_);
  if (!sender.place_) sender.place_ = queue_.insert(queue_.end(), {bytes, reading.clock});
  const auto place = *sender.place_;
  place->bytes = bytes;
  double bytes_ahead = 0;
  int64_t num_ahead = 0;
  for (auto each = queue_.begin(); each != place; ++each, ++num_ahead) bytes_ahead += each->bytes;
  sender.retry_delay_ = kFirstRetryDelay + kRetryDelayPerPlace * num_ahead;
  sender.unmeasured_allowance_ = 0;

  const double left = reading.free_bytes - bytes;
  const absl::Duration waited = reading.clock - std::max(place->since, last_.time);
  if (bytes > reading.limit_bytes || waited > kPatienceForRoom) return Verdict::kLastTry;
  const double reserve =
      reading.clock < lesser_reserve_until_ ? lesser_reserve_ : reading.limit_bytes * kReserveShare;
  if (const double spare = left - bytes_ahead - reserve; spare >= 0) {
    sender.unmeasured_allowance_ = std::min(kMaxUnmeasuredBytes, spare * kUnmeasuredShare);
    return Verdict::kTry;
  }
  if (has_unfinished && left >= 0) return Verdict::kTry;
  if (num_ahead > 0) return Verdict::kWait;
  // What is missing may come back only if another sender has taken it.
  const Service& rival = last_.sender == &sender ? last_of_another_ : last_;
  if (place->since - rival.time > kPatienceForRoom) return Verdict::kLastTry;
  if (left < 0 || waited <= kPatienceForReserve) return Verdict::kWait;
  lesser_reserve_ = left / 2;
  lesser_reserve_until_ = reading.clock + kLesserReserveLifetime;
  return Verdict::kTry;
}

void Backpressure::RecordService(const Sender& sender, absl::Duration now) {
  MutexLock lock(mu_);
  if (last_.sender != &sender) last_of_another_ = last_;
  last_ = {&sender, now};
}

}  // namespace tensord
