#include "tensord/runtime/restart/state_keeper.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "tensord/lib/framework/private_names.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/kernels/data/dataset_memory.h"
#include "tensord/platform/exception_status.h"
#include "tensord/runtime/core/shutting_down.h"
#include "tensord/runtime/restart/task_resumption.h"

namespace tensord {
namespace {

using Origin = KeptStateSnapshot::Origin;

// Before a stop, where silence only means that the state is written.
constexpr absl::Duration kShortInquiry = absl::Seconds(1);
// Before a new session, where it means that the state is dropped.
constexpr absl::Duration kLongInquiry = absl::Seconds(10);

// While the job waits. More files at once gain nothing on memory's or a disk's speed.
int ThreadsInAHurry() { return std::clamp(AvailableCpus(), 2, 8); }

}  // namespace

StateKeeper::StateKeeper(StateOptions options, TaskIdentity identity,
                         std::unique_ptr<StateFolder> folder)
    : options_(std::move(options)), identity_(std::move(identity)), folder_(std::move(folder)) {}

absl::StatusOr<std::unique_ptr<StateKeeper>> StateKeeper::Open(StateOptions options,
                                                               TaskIdentity identity) {
  ASSIGN_OR_RETURN(auto folder, StateFolder::Open(options.directory, identity.task));
  std::unique_ptr<StateKeeper> keeper(
      new StateKeeper(std::move(options), std::move(identity), std::move(folder)));
  KeepDatasetMemories();
  absl::StatusOr<std::optional<LeftState>> left = CatchExceptions(
      [&] { return LeftState::Read(*keeper->folder_, keeper->identity_, ThreadsInAHurry()); });
  if (!left.ok()) {
    keeper->Refuse(left.status());
  } else if (left->has_value()) {
    keeper->left_ = *std::move(left);
    keeper->kills_ = keeper->left_->manifest.kills() + (keeper->left_->is_snapshot() ? 1 : 0);
    BeginGenerationOfNames(keeper->folder_->generation());
  }
  return keeper;
}

void StateKeeper::Refuse(const absl::Status& why) {
  LOG(ERROR) << "Refusing the state in '" << absl::Utf8SafeCEscape(folder_->path())
             << "', and starting as a new incarnation: " << absl::Utf8SafeCEscape(why.message());
  left_.reset();
  kills_ = 0;
  origin_.origin = Origin::kRefused;
}

void StateKeeper::Configure(TaskEnv& env, Worker::Options& worker) {
  env.roster = &roster_;
  env.probation = &probation_;
  worker.restarts.emplace().set_takes_snapshots(options_.snapshot_period > absl::ZeroDuration());
  worker.restarts->set_kills(kills_);
  if (!left_) return;
  const auto& incarnations = left_->manifest.incarnations();
  worker.incarnations.assign(incarnations.begin(), incarnations.end());
}

bool StateKeeper::Resume(const TaskParts& task) {
  if (!left_) return true;
  CallOptions callers;
  callers.caller = absent_callers_;
  const absl::StatusOr<size_t> num_lost = ResumeTask(task, *left_, callers);
  if (!num_lost.ok()) Refuse(num_lost.status());
  origin_.lost_resources = num_lost.value_or(0);
  return num_lost.ok();
}

absl::Status StateKeeper::Start(const TaskParts& task, absl::Duration grace) {
  RETURN_IF_ERROR(folder_->Claim());
  task_.emplace(task);
  state::Manifest base;
  if (left_) {
    ReportResumed();
    BeginProbation();
    end_of_grace_ =
        task.env.timer.After(grace, [callers = absent_callers_] { callers->is_open = false; });
    base = std::move(left_->manifest);
    left_.reset();
  }
  base.set_task(identity_.task);
  base.mutable_cluster()->insert(identity_.cluster.begin(), identity_.cluster.end());
  base.clear_incarnations();
  for (const Device& device : task.worker.devices()) base.add_incarnations(device.incarnation);
  base.set_kills(kills_);
  publisher_ = std::make_unique<StatePublisher>(options_, *folder_, task, std::move(base));
  return absl::OkStatus();
}

void StateKeeper::ReportResumed() {
  const absl::Time taken = absl::FromUnixMicros(left_->manifest.taken_micros());
  const absl::Duration age =
      absl::Trunc(std::max(absl::Now() - taken, absl::ZeroDuration()), absl::Milliseconds(1));
  if (!left_->is_snapshot()) {
    origin_.origin = Origin::kHandover;
    LOG(INFO) << "Resumed the state that the task's predecessor handed over " << age << " ago";
    return;
  }
  origin_.origin = Origin::kSnapshot;
  origin_.lost_time = age;
  LOG(WARNING) << "Resumed from the snapshot of " << absl::FormatTime(taken, absl::UTCTimeZone())
               << ". The task's predecessor was killed, and its updates of the last " << age
               << " are lost. A step that was cut short may count twice.";
}

void StateKeeper::BeginProbation() {
  absl::flat_hash_set<std::string> handles;
  for (const auto& [key, request] : left_->roster) {
    handles.insert(key.session.empty() ? key.name : key.session);
  }
  probation_.Begin(std::move(handles), [this, witnesses = std::make_shared<JobWitnesses>(
                                                  *task_, left_->roster)] {
    InFlight::Ticket ticket = judging_.Enter();
    if (!ticket) return probation_.End();
    task_->env.pool.ScheduleBlocking([this, ticket = std::move(ticket), witnesses] {
      Judge(*witnesses);
      probation_.End();
    });
  });
}

void StateKeeper::Judge(const JobWitnesses& witnesses) {
  if (witnesses.Ask(kLongInquiry, stopping_) == JobWitnesses::Verdict::kGoesOn ||
      stopping_.cancelled() || !probation_.Condemn()) {
    return;
  }
  LOG(WARNING) << "Dropping the resumed state: a new session has come, and there is no sign of the "
                  "job that left it";
  const absl::Status why = Aborted("The task has dropped the state of an earlier job");
  task_->eager.CloseAll(why);
  task_->worker.sessions().CloseAll(why);
  for (const Device& device : task_->worker.devices()) device.resources->ClearAll();
  roster_.VoidSnapshots();
}

void StateKeeper::Stop() {
  stopping_.Cancel(ShuttingDown());
  judging_.CloseAndWait();
  probation_.End();
  publisher_ = nullptr;
  folder_->Release();
}

bool StateKeeper::BeginLeaving() {
  publisher_->StopSnapshots();
  folder_->AnnounceLeaving();
  if (JobWitnesses(*task_, roster_.entries()).Ask(kShortInquiry, stopping_) !=
      JobWitnesses::Verdict::kEnded) {
    return true;
  }
  LOG(INFO) << "No job is using the task, so it leaves no state";
  publisher_->Discard();
  return false;
}

absl::Status StateKeeper::HandOver(const std::vector<SuspendedStep>& steps) {
  const absl::Time began = absl::Now();
  RETURN_IF_ERROR(publisher_->PublishHandover(steps, ThreadsInAHurry()));
  folder_->Release();
  LOG(INFO) << "Left the task's state in '" << absl::Utf8SafeCEscape(folder_->path()) << "', with "
            << steps.size() << " waiting steps. Writing it took "
            << absl::Trunc(absl::Now() - began, absl::Milliseconds(1));
  return absl::OkStatus();
}

KeptStateSnapshot StateKeeper::Describe() const {
  KeptStateSnapshot stats = origin_;
  publisher_->Describe(stats);
  return stats;
}

}  // namespace tensord
