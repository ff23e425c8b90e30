#include "tensord/runtime/restart/roster_journal.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensord/protobuf/task_state.pb.h"

namespace tensord {
namespace {

using Kind = StateFolder::Kind;

// Of the changes since the whole roster was written, beyond its own size.
constexpr size_t kMaxLaterBytes = 1 << 20;
constexpr uint64_t kMaxLaterFiles = 256;

state::RosterFile FileOf(const Roster::Entries& entries) {
  state::RosterFile file;
  for (const auto& [key, request] : entries) {
    state::RosterFile::Entry& entry = *file.add_entries();
    entry.set_session(key.session);
    entry.set_kind(static_cast<int32_t>(key.kind));
    entry.set_name(key.name);
    if (request) entry.set_request(*request);
  }
  return file;
}

}  // namespace

absl::StatusOr<Roster::Entries> RosterJournal::Read(const StateFolder& folder, uint64_t generation,
                                                    uint64_t least) {
  ASSIGN_OR_RETURN(const std::vector<StateFolder::File> files, folder.List());
  uint64_t number = least;
  for (const StateFolder::File& file : files) {
    if (file.kind == Kind::kRoster && file.generation == generation) {
      number = std::max(number, file.number);
    }
  }
  // From the latest back, so the first word on each entry counts.
  Roster::Entries entries;
  for (state::RosterFile file; !file.is_whole(); --number) {
    RETURN_IF_ERROR(folder.Read({generation, number, Kind::kRoster}, file));
    for (state::RosterFile::Entry& entry : *file.mutable_entries()) {
      entries.try_emplace({entry.session(), static_cast<Roster::Kind>(entry.kind()), entry.name()},
                          entry.has_request()
                              ? std::make_shared<std::string>(std::move(*entry.mutable_request()))
                              : nullptr);
    }
  }
  for (auto entry = entries.begin(); entry != entries.end();) {
    entry = entry->second ? std::next(entry) : entries.erase(entry);
  }
  return entries;
}

absl::Status RosterJournal::Write(const Roster::Entries& changes) {
  if (is_current_ && changes.empty()) return absl::OkStatus();
  const bool is_whole = !std::exchange(is_current_, false) ||
                        later_bytes_ > whole_bytes_ + kMaxLaterBytes ||
                        number_ - whole_number_ >= kMaxLaterFiles;
  state::RosterFile file = is_whole ? FileOf(roster_.entries()) : FileOf(changes);
  file.set_is_whole(is_whole);
  RETURN_IF_ERROR(folder_.Publish({folder_.generation(), number_ + 1, Kind::kRoster}, file));
  ++number_;
  is_current_ = true;
  later_bytes_ += file.ByteSizeLong();
  if (!is_whole) return absl::OkStatus();

  whole_number_ = number_;
  whole_bytes_ = file.ByteSizeLong();
  later_bytes_ = 0;
  folder_.DeleteIf([&](const StateFolder::File& old) {
    return old.kind == Kind::kRoster &&
           (old.generation < folder_.generation() || old.number < number_);
  });
  return absl::OkStatus();
}

}  // namespace tensord
