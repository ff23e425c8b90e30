#ifndef TENSORD_RUNTIME_MASTER_RUN_MANY_GRAPHS_H_
#define TENSORD_RUNTIME_MASTER_RUN_MANY_GRAPHS_H_

#include <atomic>
#include <memory>

#include "absl/types/span.h"
#include "tensord/platform/timer.h"
#include "tensord/runtime/master/device_finder.h"

namespace tensord {

struct GraphCall {
  const ClusterTask* task = nullptr;
  std::unique_ptr<MutableRunGraphRequestWrapper> request;
  std::unique_ptr<RunGraphResponseWrapper> response;
  std::atomic<bool>* has_answered = nullptr;  // If not null, set when the call ends.
};

// What a derived error does to the other calls. Waiting is right only if one must bring the root.
enum class OnDerivedError { kWait, kCancel };

// Makes the RunGraph calls of one step, in order, and ends when all have; they must last so long.
//
// The first error that is not derived from another cancels the other calls, and is the outcome,
// with the name of its task. Otherwise the outcome is the reason for `cancellation`, or else a
// derived error. A step that has failed but still waits logs for whom, every `log_period`.
void RunManyGraphs(absl::Span<const GraphCall> calls, const Cancellation& cancellation,
                   OnDerivedError on_derived, Timer& timer, absl::Duration log_period, Done done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_RUN_MANY_GRAPHS_H_
