#include "tensord/platform/random.h"

#include <limits>

#include "absl/random/random.h"

namespace tensord {

uint64_t RandomId() {
  thread_local absl::InsecureBitGen bits;
  return absl::Uniform<uint64_t>(absl::IntervalClosed, bits, 1,
                                 std::numeric_limits<uint64_t>::max());
}

}  // namespace tensord
