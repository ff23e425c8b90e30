#include "tensord/runtime/core/roster.h"

#include <utility>

#include "tensord/platform/fingerprint.h"

namespace tensord {

void Roster::Put(Key key, std::shared_ptr<const std::string> request) {
  MutexLock lock(mu_);
  const bool needs_session = key.kind != Kind::kSession && !key.session.empty();
  if (needs_session && entries_.count({key.session}) == 0) return;
  Record(key, request);
  entries_[std::move(key)] = std::move(request);
}

void Roster::Erase(const Key& key) {
  MutexLock lock(mu_);
  if (entries_.erase(key) > 0) Record(key, nullptr);
}

void Roster::EraseSession(const std::string& session) {
  MutexLock lock(mu_);
  auto entry = entries_.lower_bound({session});
  for (; entry != entries_.end() && entry->first.session == session;
       entry = entries_.erase(entry)) {
    Record(entry->first, nullptr);
  }
}

void Roster::Record(const Key& key, std::shared_ptr<const std::string> request) {
  if (!changed_) return;
  changes_.entries[key] = std::move(request);
  changed_();
}

Roster::Entries Roster::entries() const {
  MutexLock lock(mu_);
  return entries_;
}

bool Roster::empty() const {
  MutexLock lock(mu_);
  return entries_.empty();
}

void Roster::VoidSnapshots() {
  MutexLock lock(mu_);
  ++epoch_;
  if (changed_) changed_();
}

uint64_t Roster::epoch() const {
  MutexLock lock(mu_);
  return epoch_;
}

void Roster::AfterWrite(absl::AnyInvocable<void()> then) {
  {
    MutexLock lock(mu_);
    if (changed_) {
      changes_.waiting.push_back(std::move(then));
      return changed_();
    }
  }
  then();
}

void Roster::Journal(std::function<void()> changed) {
  MutexLock lock(mu_);
  changed_ = std::move(changed);
}

Roster::Changes Roster::TakeChanges() {
  MutexLock lock(mu_);
  return std::exchange(changes_, {});
}

uint64_t OwnerOfResources(std::string_view session) { return Fingerprint64(session); }

}  // namespace tensord
