#include "tensord/runtime/master/collective_steps.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"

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

class SequenceQuery : public std::enable_shared_from_this<SequenceQuery> {
 public:
  SequenceQuery(SessionCore& session, std::shared_ptr<WorkerInterface> leader, int64_t key,
                const Cancellation& cancellation, Done done)
      : session_(session),
        leader_(std::move(leader)),
        key_(key),
        options_(cancellation),
        done_(std::move(done)) {}

  void Ask() {
    if (options_.cancellation.cancelled()) return End(options_.cancellation.status());
    tensorflow::GetStepSequenceRequest request;
    request.add_graph_key(key_);
    leader_->GetStepSequence(
        options_, std::move(request),
        [self = shared_from_this()](const auto& response) { self->OnAnswer(response); });
  }

 private:
  void OnAnswer(const absl::StatusOr<tensorflow::GetStepSequenceResponse>& response) {
    if (!response.ok()) return Retry(response.status());
    for (const tensorflow::StepSequence& sequence : response->step_sequence()) {
      if (sequence.graph_key() != key_) continue;
      session_.step_sequences.Peek(key_, sequence.next_step_id());
      return End(absl::OkStatus());
    }
    End(Internal("The group leader gave no step sequence for the graph key ", key_));
  }

  void Retry(const absl::Status& failure) {
    if (options_.cancellation.cancelled()) return End(options_.cancellation.status());
    LOG(ERROR) << "Cannot get step ids from the group leader; trying again in " << delay_ << ": "
               << absl::CEscape(failure.ToString());
    const absl::Duration delay = std::exchange(delay_, std::min(2 * delay_, kLongestRetryDelay));
    // The pause ends once, by the timer or with the call.
    struct Pause {
      Cancellation over;
      Cancellation::Subscription propagation, then;
      Timer::Alarm alarm;
    };
    auto pause = std::make_shared<Pause>();
    pause->propagation = options_.cancellation.Propagate(pause->over);
    pause->alarm = session_.env.timer.After(
        delay, [over = pause->over] { over.Cancel(Cancelled("The pause is over")); });
    pause->then = pause->over.OnCancel(
        [self = shared_from_this(), pause](const absl::Status& /*why*/) { self->Ask(); });
  }

  void End(absl::Status outcome) { std::exchange(done_, nullptr)(std::move(outcome)); }

  SessionCore& session_;
  const std::shared_ptr<WorkerInterface> leader_;
  const int64_t key_;
  const CallOptions options_;
  Done done_;
  absl::Duration delay_ = kFirstRetryDelay;
};

}  // namespace

void JoinStepSequence(SessionCore& session, int64_t graph_key, const Cancellation& cancellation,
                      Done done) {
  if (session.step_sequences.Knows(graph_key)) return done(absl::OkStatus());
  auto leader = FindLeader(session);
  if (!leader.ok()) return done(WithPrefix("Bad collective_group_leader: ", leader.status()));
  std::make_shared<SequenceQuery>(session, *std::move(leader), graph_key, cancellation,
                                  std::move(done))
      ->Ask();
}

}  // namespace tensord
