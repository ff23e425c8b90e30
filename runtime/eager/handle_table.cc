#include "tensord/runtime/eager/handle_table.h"

#include <algorithm>

namespace tensord {

void HandleTable::Add(HandleId id, Entry entry) {
  MutexLock lock(mu_);
  Entry& slot = entries_[id];
  if (!slot.value.has_value()) slot = std::move(entry);
}

std::optional<HandleTable::Entry> HandleTable::Find(HandleId id) {
  MutexLock lock(mu_);
  const auto found = entries_.find(id);
  if (found == entries_.end() || !found->second.value.has_value()) return std::nullopt;
  found->second.unread_since.reset();
  return found->second;
}

absl::Status HandleTable::Release(HandleId id) {
  decltype(entries_)::node_type released;  // Destroyed after the lock is released.
  MutexLock lock(mu_);
  released = entries_.extract(id);
  return released ? absl::OkStatus() : Missing(id);
}

std::vector<std::pair<HandleId, HandleTable::Entry>> HandleTable::List() const {
  std::vector<std::pair<HandleId, Entry>> entries;
  {
    MutexLock lock(mu_);
    entries.assign(entries_.begin(), entries_.end());
  }
  std::sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) {
    return std::pair(a.first.op, a.first.output) < std::pair(b.first.op, b.first.output);
  });
  return entries;
}

bool HandleTable::HasUnreadResultMadeAfter(Clock::time_point time) const {
  MutexLock lock(mu_);
  return std::any_of(entries_.begin(), entries_.end(),
                     [&](const auto& entry) { return entry.second.unread_since > time; });
}

void HandleTable::ForgetMirrors() {
  MutexLock lock(mu_);
  for (auto& [id, entry] : entries_) {
    if (entry.kind == Kind::kMirror) entry.value.Reset();
  }
}

absl::Status HandleTable::Missing(HandleId id) {
  return InvalidArgument("Unable to find the relevant tensor remote_handle: Op ID: ", id.op,
                         ", Output num: ", id.output,
                         ". It has been released, or its operation failed or never came.");
}

}  // namespace tensord
