#include "tensord/runtime/collective/step_sequences.h"

#include <algorithm>

#include "tensord/runtime/rendezvous/rendezvous_mgr.h"

namespace tensord {
namespace {

constexpr size_t kMaxSequences = 65536;

}  // namespace

StepId StepSequences::Peek(int64_t key, std::optional<StepId> start) {
  MutexLock lock(mu_);
  return FindOrBegin(key, start).next;
}

bool StepSequences::Knows(int64_t key) const {
  MutexLock lock(mu_);
  return sequences_.contains(key);
}

StepId StepSequences::Take(int64_t key, const void* graph) {
  MutexLock lock(mu_);
  Sequence& sequence = FindOrBegin(key, std::nullopt);
  StepId id = sequence.next;
  while (!sequence.running.emplace(graph, id).second) ++id;
  return id;
}

void StepSequences::Retire(int64_t key, const void* graph, StepId id, bool succeeded) {
  MutexLock lock(mu_);
  const auto found = sequences_.find(key);
  if (found == sequences_.end()) return;
  found->second.running.erase({graph, id});
  if (succeeded) found->second.next = std::max(found->second.next, id + 1);
}

StepSequences::Sequence& StepSequences::FindOrBegin(int64_t key, std::optional<StepId> start) {
  if (const auto found = sequences_.find(key); found != sequences_.end()) return found->second;
  if (sequences_.size() == kMaxSequences) sequences_.pop_front();
  Sequence& sequence = sequences_[key];
  sequence.next = start ? *start : NewStepId();
  return sequence;
}

}  // namespace tensord
