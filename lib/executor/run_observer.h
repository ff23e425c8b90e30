#ifndef TENSORD_LIB_EXECUTOR_RUN_OBSERVER_H_
#define TENSORD_LIB_EXECUTOR_RUN_OBSERVER_H_

#include <cstdint>

#include "absl/types/span.h"
#include "tensord/lib/executor/plan.h"

namespace tensord {

// Sees each live node of one run as it ends. It is called on one thread at a time.
class RunObserver {
 public:
  struct Timing {
    int64_t start_nanos = 0;  // On the clock of MonotonicNanos.
    int64_t end_nanos = 0;
    uint32_t thread = 0;
  };

  virtual ~RunObserver() = default;

  // An output may be dead, or a reference. An error fails the run.
  virtual absl::Status NodeFinished(const Plan::NodeInfo& node, const Timing& timing,
                                    absl::Span<const Tensor> outputs) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_RUN_OBSERVER_H_
