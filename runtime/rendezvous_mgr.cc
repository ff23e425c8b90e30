#include "tensord/runtime/rendezvous_mgr.h"

#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "tensord/platform/random.h"

namespace tensord {

StepId NewStepId() { return static_cast<StepId>(RandomId() >> 8); }

std::shared_ptr<StepTable> RendezvousMgr::Begin(StepId id, Owner owner,
                                                const void* collective_graph) {
  MutexLock lock(mu_);
  Step& step = steps_[id];
  if (!absl::c_linear_search(step.claims, std::pair(owner, collective_graph))) {
    step.claims.emplace_back(owner, collective_graph);
    ++step.cleanups_due;
  }
  ++step.running;
  ForgetEnd(step);
  return step.table;
}

bool RendezvousMgr::End(StepId id, const StepTable& table, bool may_clean_up) {
  std::shared_ptr<StepTable> evicted;
  {
    MutexLock lock(mu_);
    const auto found = steps_.find(id);
    if (found == steps_.end() || found->second.table.get() != &table) return false;
    Step& step = found->second;
    if (--step.running > 0) return false;
    if (may_clean_up && step.cleanups_due == 1 && !table.cancellation().cancelled() &&
        table.empty()) {
      Remove(found);
      return true;
    }
    step.place_among_ended = ended_.insert(ended_.end(), id);
    if (ended_.size() > max_ended_steps_) evicted = Remove(steps_.find(ended_.front()));
  }
  if (evicted) evicted->cancellation().Cancel(Aborted("The step's master never cleaned it up"));
  return false;
}

void RendezvousMgr::Cleanup(StepId id) {
  std::shared_ptr<StepTable> table;
  {
    MutexLock lock(mu_);
    const auto found = steps_.find(id);
    if (found == steps_.end()) return;
    Step& step = found->second;
    if (--step.cleanups_due > 0 && !step.table->cancellation().cancelled()) return;
    table = Remove(found);
  }
  table->cancellation().Cancel(AsDerived(Aborted("Cleanup ", id)));
}

void RendezvousMgr::Abort(Owner owner, const absl::Status& why) {
  std::vector<std::shared_ptr<StepTable>> tables;
  {
    MutexLock lock(mu_);
    for (auto next = steps_.begin(); next != steps_.end();) {
      const auto step = next++;
      auto& claims = step->second.claims;
      const auto mine = absl::c_partition(claims, [&](auto claim) { return claim.first != owner; });
      const bool is_only_mine = mine == claims.begin() && !claims.empty();
      // Otherwise the step goes on for the other sessions that share its id.
      claims.erase(mine, claims.end());
      if (owner == nullptr || is_only_mine) tables.push_back(Remove(step));
    }
  }
  for (const auto& table : tables) table->cancellation().Cancel(why);
}

void RendezvousMgr::Recv(StepId id, const TensorKey& key, StepTable::Reader reader,
                         DoneWith<Tensor> done) {
  std::optional<absl::StatusOr<Tensor>> outcome;
  {
    MutexLock lock(mu_);  // Held throughout, or the step could be dropped as empty meanwhile.
    outcome = steps_[id].table->TakeOrWait(key, reader, done);
  }
  if (outcome) done(*std::move(outcome));
}

void RendezvousMgr::Withdraw(StepId id, StepTable::Reader reader,
                             const std::optional<TensorKey>& key) {
  std::vector<DoneWith<Tensor>> withdrawn;
  {
    MutexLock lock(mu_);
    const auto found = steps_.find(id);
    if (found == steps_.end()) return;
    withdrawn = found->second.table->Withdraw(reader, key);
    if (found->second.claims.empty() && found->second.table->empty()) Remove(found);
  }
  for (DoneWith<Tensor>& done : withdrawn) done(AsDerived(Cancelled("The receiver gave up")));
}

void RendezvousMgr::WithdrawFromAllSteps(StepTable::Reader reader) {
  std::vector<StepId> ids;
  {
    MutexLock lock(mu_);
    for (const auto& [id, step] : steps_) ids.push_back(id);
  }
  for (const StepId id : ids) Withdraw(id, reader);
}

size_t RendezvousMgr::num_steps() const {
  MutexLock lock(mu_);
  return steps_.size();
}

std::shared_ptr<StepTable> RendezvousMgr::Remove(Steps::iterator step) {
  ForgetEnd(step->second);
  std::shared_ptr<StepTable> table = std::move(step->second.table);
  steps_.erase(step);
  return table;
}

void RendezvousMgr::ForgetEnd(Step& step) {
  if (step.place_among_ended) ended_.erase(*step.place_among_ended);
  step.place_among_ended.reset();
}

}  // namespace tensord
