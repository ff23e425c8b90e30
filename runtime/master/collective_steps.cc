#include "tensord/runtime/master/collective_steps.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/runtime/net/async_wait.h"

namespace tensord {
namespace {

constexpr absl::Duration kFirstRetryDelay = absl::Seconds(1);
constexpr absl::Duration kLongestRetryDelay = absl::Seconds(60);

// The one that the config names, or else the first by name of the session's tensord tasks.
// ElectGroupLeader would ask, and wait for, tasks that the session's device filters leave out.
absl::StatusOr<std::shared_ptr<WorkerInterface>> FindLeader(const SessionCore& session) {
  const std::string& named = session.config.experimental().collective_group_leader();
  if (!named.empty()) {
    ASSIGN_OR_RETURN(const DeviceName name, DeviceName::Parse(named));
    return session.workers->Find(
        TaskName(name.job.value_or(""), name.task.value_or(0), name.replica.value_or(0)));
  }
  const ClusterTask* leader = &session.tasks.front();
  for (const ClusterTask& task : session.tasks) {
    if (task.is_tensord && task.name < leader->name) leader = &task;
  }
  return leader->worker;
}

absl::Status Adopt(const tensorflow::GetStepSequenceResponse& response, int64_t key,
                   StepSequences& own) {
  for (const tensorflow::StepSequence& sequence : response.step_sequence()) {
    if (sequence.graph_key() != key) continue;
    own.Peek(key, sequence.next_step_id());
    return absl::OkStatus();
  }
  return Internal("The group leader gave no step sequence for the graph key ", key);
}

// After a failure it waits for `delay`, and asks again.
void AskLeader(SessionCore& session, const std::shared_ptr<WorkerInterface>& leader, int64_t key,
               const Cancellation& cancellation, absl::Duration delay, Done done) {
  if (cancellation.cancelled()) return done(cancellation.status());
  tensorflow::GetStepSequenceRequest request;
  request.add_graph_key(key);
  auto on_answer =
      [=, &session, done = std::move(done)](
          const absl::StatusOr<tensorflow::GetStepSequenceResponse>& response) mutable {
        if (response.ok()) return done(Adopt(*response, key, session.step_sequences));
        if (cancellation.cancelled()) return done(cancellation.status());
        LOG(ERROR) << "Cannot get step ids from the group leader; trying again in " << delay << ": "
                   << absl::CEscape(response.status().ToString());
        WaitForAny(session.env.timer, {cancellation}, delay,
                   [=, &session, done = std::move(done)]() mutable {
                     AskLeader(session, leader, key, cancellation,
                               std::min(2 * delay, kLongestRetryDelay), std::move(done));
                   });
      };
  leader->GetStepSequence(CallOptions(cancellation), std::move(request), std::move(on_answer));
}

}  // namespace

void JoinStepSequence(SessionCore& session, int64_t graph_key, const Cancellation& cancellation,
                      Done done) {
  if (session.step_sequences.Knows(graph_key)) return done(absl::OkStatus());
  const auto leader = FindLeader(session);
  if (!leader.ok()) return done(WithPrefix("Bad collective_group_leader: ", leader.status()));
  AskLeader(session, *leader, graph_key, cancellation, kFirstRetryDelay, std::move(done));
}

}  // namespace tensord
