#ifndef TENSORD_RUNTIME_STEP_RUN_MANY_GRAPHS_H_
#define TENSORD_RUNTIME_STEP_RUN_MANY_GRAPHS_H_

#include <string_view>

#include "absl/types/span.h"
#include "tensord/runtime/core/step_tracker.h"
#include "tensord/runtime/core/task_env.h"
#include "tensord/runtime/step/cluster_task.h"

namespace tensord {

struct GraphCall {
  const ClusterTask* task = nullptr;
  RunGraphRequestWrapper request;
  RunGraphResponseWrapper response;
};

struct FanOutOptions {
  Cancellation cancellation;
  // If not null, it is told of each answer. Its parts are the calls, and then `local`.
  StepTracker::Entry* tracked = nullptr;
  // A derived status, which only reports another task's failure, usually cancels nothing: that
  // could cancel the very call that brings the root error. Set this if none may bring it.
  bool cancel_on_derived_status = false;
  // If not null, it runs one more partition, on `local_task`, with no RunGraph call.
  absl::AnyInvocable<void(const Cancellation&, Done)> local;
  std::string_view local_task;
};

// Makes the RunGraph calls of one step, in order, and ends when all have; they must last so long.
//
// The first error that is not derived cancels the other calls, and is the outcome, with the name of
// its task. Otherwise the outcome is the reason for the cancellation, or else a derived status. A
// step that has failed but still waits logs for whom.
void RunManyGraphs(const TaskEnv& env, absl::Span<GraphCall> calls, FanOutOptions options,
                   Done done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STEP_RUN_MANY_GRAPHS_H_
