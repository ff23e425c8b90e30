#ifndef TENSORD_RUNTIME_MASTER_SESSION_CORE_H_
#define TENSORD_RUNTIME_MASTER_SESSION_CORE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/graph/session_graph.h"
#include "tensord/platform/completion.h"
#include "tensord/platform/timer.h"
#include "tensord/runtime/collective/step_sequences.h"
#include "tensord/runtime/core/task_env.h"
#include "tensord/runtime/master/device_finder.h"
#include "tensord/runtime/master/master_options.h"
#include "tensord/runtime/master/sync_replicas.h"

namespace tensord {

// A client's call while it runs. It keeps its owner, a master or a session, from finishing its
// closing, and joins the ways in which the call may be cut short.
struct ScopedCall {
  // Null if `work` is closed.
  static std::shared_ptr<ScopedCall> Begin(InFlight& work, const Cancellation& by_caller,
                                           const Cancellation& by_owner);

  InFlight::Ticket ticket;
  Cancellation cancellation;
  Cancellation::Subscription on_caller_cancel;
  Cancellation::Subscription on_owner_cancel;
  Timer::Alarm timeout;
};

// What a master session shares with its graphs and steps. The references outlive it.
struct SessionCore {
  SessionCore(const TaskEnv& env, const MasterOptions& options, StepSequences& step_sequences)
      : env(env), options(options), step_sequences(step_sequences) {}

  // Also checks the options against the config, and arms their timeout.
  absl::StatusOr<std::shared_ptr<ScopedCall>> BeginCall(const CallOptions& call_options,
                                                        const tensorflow::RunOptions& run_options);
  // For a call that races with the session's closing.
  absl::Status Closed() const;

  const TaskEnv env;
  const MasterOptions& options;
  StepSequences& step_sequences;

  // Constant once the session is open.
  std::string handle;
  tensorflow::ConfigProto config;
  std::shared_ptr<WorkerCache> workers;
  std::vector<ClusterTask> tasks;  // The master's own first, then the others by name.
  std::unique_ptr<SessionGraph> graph;
  Cancellation master_shutdown;  // It comes before the closing that it causes.

  // Closing cancels all work, and waits for it.
  Cancellation closing;
  InFlight work;
  std::atomic<int64_t> steps_begun = 0;
  // Whether a step of it makes data, on any task, that would end with it.
  std::atomic<bool> owns_state = false;
  SyncReplicas sync_replicas;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_SESSION_CORE_H_
