#include "tensord/lib/io/prefix_lock.h"

#include <cstdint>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "tensord/lib/io/path.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

// The files of those who hold or want the lock: PREFIX.lock.tempstateSCOPE_RANDOM.
class LockFiles {
 public:
  LockFiles(std::string_view prefix, uint64_t scope, std::chrono::milliseconds patience)
      : directory_(Dirname(prefix)),
        stem_(absl::StrCat(Basename(prefix), ".lock.tempstate")),
        own_stem_(absl::StrCat(stem_, scope, "_")),
        own_name_(absl::StrCat(own_stem_, RandomId())),
        patience_(patience) {}

  std::string own_path() const { return JoinPath(directory_, own_name_); }

  // Deletes those whose makers are gone.
  absl::StatusOr<bool> HasOthers() {
    const absl::StatusOr<std::vector<std::string>> names = Files().List(directory_);
    if (absl::IsNotFound(names.status())) return false;
    RETURN_IF_ERROR(names.status());
    const Clock::time_point now = Clock::now();
    bool has_others = false;
    for (const std::string& name : *names) {
      if (!absl::StartsWith(name, stem_) || name == own_name_) continue;
      // The DirectoryLock keeps out all of its own scope who are alive.
      if (absl::StartsWith(name, own_stem_) ||
          now - first_seen_.try_emplace(name, now).first->second > patience_) {
        Files().Delete(JoinPath(directory_, name)).IgnoreError();
      } else {
        has_others = true;
      }
    }
    return has_others;
  }

 private:
  using Clock = std::chrono::steady_clock;

  const std::string directory_;
  const std::string stem_;
  const std::string own_stem_;
  const std::string own_name_;
  const std::chrono::milliseconds patience_;
  std::map<std::string, Clock::time_point> first_seen_;
};

// A save needs no right or means to list and to delete, so without them it goes on unguarded.
bool IsUnsupported(const absl::Status& status) {
  return absl::IsUnimplemented(status) || absl::IsPermissionDenied(status);
}

}  // namespace

absl::StatusOr<std::unique_ptr<PrefixLock>> PrefixLock::Acquire(
    std::string_view prefix, const Cancellation& cancellation, std::chrono::milliseconds patience) {
  auto lock = std::make_unique<PrefixLock>();
  ASSIGN_OR_RETURN(lock->directory_lock_,
                   DirectoryLock::Acquire(Dirname(prefix), [&] { return cancellation.status(); }));
  if (lock->directory_lock_->IsOnLocalDisk()) return lock;
  LockFiles files(prefix, lock->directory_lock_->Scope(), patience);
  // In a store that would cost two requests, and tell nothing.
  if (Files().TraitsOf(prefix).has_rename && IsUnsupported(Files().Delete(files.own_path()))) {
    return lock;
  }
  while (true) {
    const absl::StatusOr<bool> is_taken = files.HasOthers();
    if (IsUnsupported(is_taken.status())) return lock;
    RETURN_IF_ERROR(is_taken.status());
    if (!*is_taken) {
      lock->file_ = files.own_path();
      ASSIGN_OR_RETURN(const auto file, Files().OpenForWriting(lock->file_));
      RETURN_IF_ERROR(file->Close());
      ASSIGN_OR_RETURN(const bool is_contested, files.HasOthers());
      if (!is_contested) return lock;
      lock->DeleteFile();
    }
    RETURN_IF_ERROR(cancellation.status());
    // At random, so that two who have both given way do not meet again.
    std::this_thread::sleep_for(std::chrono::milliseconds(20 + RandomId() % 200));
  }
}

absl::Status PrefixLock::CheckHeld() const {
  if (file_.empty() || !absl::IsNotFound(Files().Stat(file_).status())) return absl::OkStatus();
  return Aborted("Another host has deleted '", file_, "', since this save took too long");
}

void PrefixLock::DeleteFile() {
  if (!file_.empty()) Files().Delete(std::exchange(file_, {})).IgnoreError();
}

}  // namespace tensord
