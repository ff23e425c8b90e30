#include "tensord/runtime/worker/step_suspension.h"

#include "tensord/lib/executor/run_suspender.h"

namespace tensord {
namespace {

absl::StatusOr<uint64_t> CheckOne(GraphRun& run, bool is_movable) {
  if (!is_movable) return Unavailable("Its master would not repeat it");
  if (run.rendezvous().has_calls())
    return Unavailable("It has asked a task with no link for a tensor");
  return run.suspender().Check();
}

}  // namespace

void StepSuspension::Track(const std::shared_ptr<GraphRun>& run,
                           const tensorflow::RunGraphRequest& request, bool is_movable) {
  uint64_t id = 0;
  {
    MutexLock lock(mu_);
    id = ++changes_;
    running_[id] = {run, request.create_worker_session_called() ? request.session_handle() : "",
                    request.graph_handle(), is_movable};
  }
  const auto forget = [this, id](void* /*nothing*/) {
    MutexLock lock(mu_);
    ++changes_;
    running_.erase(id);
  };
  run->AllowSuspension({nullptr, forget}, Take({request.step_id(), request.graph_handle()}));
}

std::vector<std::pair<std::shared_ptr<GraphRun>, StepSuspension::Running>> StepSuspension::Runs(
    uint64_t* changes) {
  std::vector<std::pair<std::shared_ptr<GraphRun>, Running>> runs;
  MutexLock lock(mu_);
  if (changes != nullptr) *changes = changes_;
  runs.reserve(running_.size());
  for (const auto& [id, entry] : running_) {
    if (auto run = entry.run.lock()) runs.emplace_back(std::move(run), entry);
  }
  return runs;
}

absl::StatusOr<uint64_t> StepSuspension::Check() {
  uint64_t changes = 0;
  uint64_t turns = 0;
  for (const auto& [run, entry] : Runs(&changes)) {
    const absl::StatusOr<uint64_t> own = CheckOne(*run, entry.is_movable);
    RETURN_IF_ERROR(
        WithPrefix(absl::StrCat("The step ", run->rendezvous().step(), ": "), own.status()));
    turns += *own;
  }
  constexpr int kBitsOfTurns = 32;
  return (changes << kBitsOfTurns) + turns;
}

void StepSuspension::StopCalling() {
  for (const auto& [run, entry] : Runs()) {
    if (entry.is_movable) run->rendezvous().StopCalling();
  }
}

void StepSuspension::CancelOthers(const absl::Status& why) {
  for (const auto& [run, entry] : Runs()) {
    if (!CheckOne(*run, entry.is_movable).ok()) run->cancellation().Cancel(why);
  }
}

absl::StatusOr<std::vector<SuspendedStep>> StepSuspension::SuspendAll() {
  std::vector<SuspendedStep> steps;
  for (const auto& [run, entry] : Runs()) {
    RETURN_IF_ERROR(CheckOne(*run, entry.is_movable).status());
    ASSIGN_OR_RETURN(SuspendedRun suspended, run->suspender().Suspend());
    steps.push_back({entry.session, run->rendezvous().step(), entry.graph, std::move(suspended)});
  }
  MutexLock lock(mu_);
  for (const auto& [key, adopted] : adopted_) steps.push_back(adopted.step);
  return steps;
}

void StepSuspension::Adopt(SuspendedStep step, const Cancellation& step_table) {
  const Key key(step.id, step.graph);
  Cancellation::Subscription on_cancel =
      step_table.OnCancel([this, key](const absl::Status& /*why*/) { Take(key); });
  MutexLock lock(mu_);
  adopted_[key] = {std::move(step), std::move(on_cancel)};
}

std::optional<SuspendedRun> StepSuspension::Take(const Key& key) {
  decltype(adopted_)::node_type taken;  // Destroyed after the lock is released.
  MutexLock lock(mu_);
  taken = adopted_.extract(key);
  if (!taken) return std::nullopt;
  return std::move(taken.mapped().step.run);
}

}  // namespace tensord
