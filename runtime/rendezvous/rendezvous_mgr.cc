#include "tensord/runtime/rendezvous/rendezvous_mgr.h"

#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

absl::Status CleanedUp(StepId id) { return AsDerived(Aborted("Cleanup ", id)); }

}  // namespace

StepId NewStepId() { return static_cast<StepId>(RandomId() >> 8); }

std::shared_ptr<StepTable> RendezvousMgr::Begin(StepId id, Owner owner,
                                                const void* collective_graph) {
  MutexLock lock(mu_);
  cleaned_up_.erase(id);
  Step& step = steps_[id];
  step.has_shared_id |= collective_graph != nullptr;
  if (!absl::c_linear_search(step.claims, std::pair(owner, collective_graph))) {
    step.claims.emplace_back(owner, collective_graph);
    ++step.cleanups_due;
  }
  ++step.running;
  ended_.erase(id);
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
    ended_.insert(id);
    if (ended_.size() > max_ended_steps_) evicted = Remove(steps_.find(ended_.front()));
  }
  if (evicted) evicted->cancellation().Cancel(Aborted("The step's master never cleaned it up"));
  return false;
}

void RendezvousMgr::MarkEndless(StepId id) {
  MutexLock lock(mu_);
  if (const auto found = steps_.find(id); found != steps_.end()) found->second.is_endless = true;
}

bool RendezvousMgr::Cleanup(StepId id) {
  std::shared_ptr<StepTable> table;
  {
    MutexLock lock(mu_);
    if (const auto found = steps_.find(id); found != steps_.end()) table = Release(found);
    if (id_sharing_.expired() && !steps_.contains(id)) cleaned_up_.insert(id);
    if (cleaned_up_.size() > max_ended_steps_) cleaned_up_.pop_front();
  }
  const bool is_unfinished = table && !table->empty();
  if (table) table->cancellation().Cancel(CleanedUp(id));
  return is_unfinished;
}

std::shared_ptr<StepTable> RendezvousMgr::Release(Steps::iterator found) {
  Step& step = found->second;
  if (step.table->cancellation().cancelled()) return Remove(found);
  if (--step.cleanups_due > 0) return nullptr;
  if (!step.has_shared_id || step.running > 0) return Remove(found);
  // The step has succeeded, so those who still wait are early for another session's.
  step.table->DropTensors();
  if (step.table->empty()) return Remove(found);
  ended_.erase(found->first);
  step = Step{std::move(step.table)};
  return nullptr;
}

absl::Status RendezvousMgr::CheckNotCleanedUp(StepId id) const {
  MutexLock lock(mu_);
  return cleaned_up_.contains(id) ? CleanedUp(id) : absl::OkStatus();
}

RendezvousMgr::IdSharing RendezvousMgr::ExpectSharedIds() {
  MutexLock lock(mu_);
  if (IdSharing sharing = id_sharing_.lock()) return sharing;
  cleaned_up_.clear();
  IdSharing sharing = std::make_shared<bool>();
  id_sharing_ = sharing;
  return sharing;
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
    if (cleaned_up_.contains(id)) {
      outcome = CleanedUp(id);
    } else {
      const auto [step, is_new] = steps_.try_emplace(id);
      outcome = step->second.table->TakeOrWait(key, reader, done);
      if (is_new && outcome) Remove(step);  // The wait was refused.
    }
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

bool RendezvousMgr::idle() const {
  MutexLock lock(mu_);
  return absl::c_all_of(steps_, [](const auto& entry) {
    const Step& step = entry.second;
    return step.claims.empty() || ((step.running == 0 || step.is_endless) && step.table->empty());
  });
}

std::shared_ptr<StepTable> RendezvousMgr::Remove(Steps::iterator step) {
  ended_.erase(step->first);
  std::shared_ptr<StepTable> table = std::move(step->second.table);
  steps_.erase(step);
  return table;
}

}  // namespace tensord
