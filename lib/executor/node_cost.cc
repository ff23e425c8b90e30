#include "tensord/lib/executor/node_cost.h"

#include <algorithm>
#include <limits>

namespace tensord {
namespace {

// Takes time to be proportional to size. A fast run only raises the limit, since a small run's time
// is mostly overhead and says little about larger ones.
void Extrapolate(std::atomic<int32_t>& limit, int64_t size, int64_t nanos) {
  const double scale = NodeCost::kCheapNanos / static_cast<double>(std::max<int64_t>(nanos, 1));
  const auto estimate = static_cast<int32_t>(std::min<double>(
      (static_cast<double>(size) + 1) * scale, std::numeric_limits<int32_t>::max()));
  if (nanos > NodeCost::kCheapNanos) {
    limit.store(estimate - 1, std::memory_order_relaxed);
  } else if (estimate > limit.load(std::memory_order_relaxed)) {
    limit.store(estimate, std::memory_order_relaxed);
  }
}

}  // namespace

void NodeCost::RecordTimedRun(int64_t input_size, int64_t output_size, int64_t nanos) {
  Extrapolate(cheap_input_, input_size, nanos);
  Extrapolate(cheap_output_, output_size, nanos);
}

}  // namespace tensord
