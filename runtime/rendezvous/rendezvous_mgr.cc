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

RendezvousMgr::RendezvousMgr(size_t max_ended_steps) : shards_(max_ended_steps) {
  for (Shard& shard : shards_) shard.cleaned_up = RecentIds(shards_.capacity_of_each());
}

std::shared_ptr<StepTable> RendezvousMgr::Begin(StepId id, Owner owner,
                                                const void* collective_graph) {
  Shard& shard = shards_.Of(id);
  MutexLock lock(shard.mu);
  shard.cleaned_up.Erase(id);
  Step& step = shard.steps[id];
  step.has_shared_id |= collective_graph != nullptr;
  if (!absl::c_linear_search(step.claims, std::pair(owner, collective_graph))) {
    step.claims.emplace_back(owner, collective_graph);
    ++step.cleanups_due;
  }
  ++step.running;
  shard.ended.erase(id);
  return step.table;
}

bool RendezvousMgr::End(StepId id, const StepTable& table, bool may_clean_up) {
  std::shared_ptr<StepTable> evicted;
  {
    Shard& shard = shards_.Of(id);
    MutexLock lock(shard.mu);
    const auto found = shard.steps.find(id);
    if (found == shard.steps.end() || found->second.table.get() != &table) return false;
    Step& step = found->second;
    if (--step.running > 0) return false;
    if (may_clean_up && step.cleanups_due == 1 && !table.cancellation().cancelled() &&
        table.empty()) {
      shard.Remove(found);
      return true;
    }
    shard.ended.insert(id);
    if (shard.ended.size() > shards_.capacity_of_each())
      evicted = shard.Remove(shard.steps.find(shard.ended.front()));
  }
  if (evicted) evicted->cancellation().Cancel(Aborted("The step's master never cleaned it up"));
  return false;
}

void RendezvousMgr::MarkEndless(StepId id) {
  Shard& shard = shards_.Of(id);
  MutexLock lock(shard.mu);
  if (const auto found = shard.steps.find(id); found != shard.steps.end())
    found->second.is_endless = true;
}

bool RendezvousMgr::Cleanup(StepId id) {
  std::shared_ptr<StepTable> table;
  {
    Shard& shard = shards_.Of(id);
    MutexLock lock(shard.mu);
    if (const auto found = shard.steps.find(id); found != shard.steps.end())
      table = shard.Release(found);
    if (shard.id_sharing.expired() && !shard.steps.contains(id)) shard.cleaned_up.Insert(id);
  }
  const bool is_unfinished = table && !table->empty();
  if (table) table->cancellation().Cancel(CleanedUp(id));
  return is_unfinished;
}

std::shared_ptr<StepTable> RendezvousMgr::Shard::Release(Steps::iterator found) {
  Step& step = found->second;
  if (step.table->cancellation().cancelled()) return Remove(found);
  if (--step.cleanups_due > 0) return nullptr;
  if (!step.has_shared_id || step.running > 0) return Remove(found);
  // The step has succeeded, so those who still wait are early for another session's.
  step.table->DropTensors();
  if (step.table->empty()) return Remove(found);
  ended.erase(found->first);
  step = Step{std::move(step.table)};
  return nullptr;
}

absl::Status RendezvousMgr::CheckNotCleanedUp(StepId id) const {
  Shard& shard = shards_.Of(id);
  MutexLock lock(shard.mu);
  return shard.cleaned_up.Contains(id) ? CleanedUp(id) : absl::OkStatus();
}

RendezvousMgr::IdSharing RendezvousMgr::ExpectSharedIds() {
  MutexLock lock(id_sharing_mu_);
  if (IdSharing sharing = id_sharing_.lock()) return sharing;
  IdSharing sharing = std::make_shared<bool>();
  id_sharing_ = sharing;
  for (Shard& shard : shards_) {
    MutexLock shard_lock(shard.mu);
    shard.cleaned_up.Clear();
    shard.id_sharing = sharing;
  }
  return sharing;
}

void RendezvousMgr::Abort(Owner owner, const absl::Status& why) {
  std::vector<std::shared_ptr<StepTable>> tables;
  for (Shard& shard : shards_) {
    MutexLock lock(shard.mu);
    for (auto next = shard.steps.begin(); next != shard.steps.end();) {
      const auto step = next++;
      auto& claims = step->second.claims;
      const auto mine = absl::c_partition(claims, [&](auto claim) { return claim.first != owner; });
      const bool is_only_mine = mine == claims.begin() && !claims.empty();
      // Otherwise the step goes on for the other sessions that share its id.
      claims.erase(mine, claims.end());
      if (owner == nullptr || is_only_mine) tables.push_back(shard.Remove(step));
    }
  }
  for (const auto& table : tables) table->cancellation().Cancel(why);
}

void RendezvousMgr::Recv(StepId id, const TensorKey& key, StepTable::Reader reader,
                         DoneWith<Tensor> done) {
  std::optional<absl::StatusOr<Tensor>> outcome;
  {
    Shard& shard = shards_.Of(id);
    MutexLock lock(shard.mu);  // Held throughout, or the step could be dropped as empty meanwhile.
    if (shard.cleaned_up.Contains(id)) {
      outcome = CleanedUp(id);
    } else {
      const auto [step, is_new] = shard.steps.try_emplace(id);
      outcome = step->second.table->TakeOrWait(key, reader, done);
      if (is_new && outcome) shard.Remove(step);  // The wait was refused.
    }
  }
  if (outcome) done(*std::move(outcome));
}

void RendezvousMgr::Withdraw(StepId id, StepTable::Reader reader,
                             const std::optional<TensorKey>& key) {
  std::vector<DoneWith<Tensor>> withdrawn;
  {
    Shard& shard = shards_.Of(id);
    MutexLock lock(shard.mu);
    const auto found = shard.steps.find(id);
    if (found == shard.steps.end()) return;
    withdrawn = found->second.table->Withdraw(reader, key);
    if (found->second.claims.empty() && found->second.table->empty()) shard.Remove(found);
  }
  for (DoneWith<Tensor>& done : withdrawn) done(AsDerived(Cancelled("The receiver gave up")));
}

void RendezvousMgr::WithdrawFromAllSteps(StepTable::Reader reader) {
  std::vector<StepId> ids;
  for (Shard& shard : shards_) {
    MutexLock lock(shard.mu);
    for (const auto& [id, step] : shard.steps) ids.push_back(id);
  }
  for (const StepId id : ids) Withdraw(id, reader);
}

std::vector<RendezvousMgr::Claimed> RendezvousMgr::ClaimedSteps() const {
  std::vector<Claimed> claimed;
  for (Shard& shard : shards_) {
    MutexLock lock(shard.mu);
    for (const auto& [id, step] : shard.steps) {
      if (!step.claims.empty()) claimed.push_back({id, step.claims.front().first, step.table});
    }
  }
  return claimed;
}

size_t RendezvousMgr::num_steps() const {
  size_t count = 0;
  for (Shard& shard : shards_) {
    MutexLock lock(shard.mu);
    count += shard.steps.size();
  }
  return count;
}

bool RendezvousMgr::idle() const {
  const auto is_idle = [](const auto& entry) {
    const Step& step = entry.second;
    return step.claims.empty() || ((step.running == 0 || step.is_endless) && step.table->empty());
  };
  for (Shard& shard : shards_) {
    MutexLock lock(shard.mu);
    if (!absl::c_all_of(shard.steps, is_idle)) return false;
  }
  return true;
}

std::shared_ptr<StepTable> RendezvousMgr::Shard::Remove(Steps::iterator step) {
  ended.erase(step->first);
  std::shared_ptr<StepTable> table = std::move(step->second.table);
  steps.erase(step);
  return table;
}

}  // namespace tensord
