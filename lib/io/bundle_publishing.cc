// Only the rename of the index replaces a checkpoint in one step, so the new shards must be in
// place while the old ones still are. But a shard's name depends only on the prefix and on the
// number of shards. So when the numbers are equal, the new checkpoint is published as one of a
// shard more, to which no entry leads. It gets its usual names afterwards, if that is cheap.
#include "tensord/lib/io/bundle_publishing.h"

#include <cstdint>
#include <memory>
#include <optional>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/io/staged_file.h"
#include "tensord/lib/io/whole_file.h"
#include "tensord/platform/file_system.h"

namespace tensord {
namespace {

// Where there are no hard links, a copy is one more upload to a bucket.
constexpr uint64_t kMostBytesToCopy = uint64_t{4} << 20;

bool IsInStore(std::string_view prefix) { return !Files().TraitsOf(prefix).has_rename; }

// Null if the prefix has no checkpoint that could be restored. An error leaves that unknown.
absl::StatusOr<std::optional<int>> CountShards(std::string_view prefix) {
  const absl::StatusOr<BundleIndex> index = BundleIndex::OpenV2(prefix);
  if (index.ok()) return index->num_shards();
  const absl::Status& why = index.status();
  if (absl::IsNotFound(why) || absl::IsDataLoss(why) || absl::IsUnimplemented(why) ||
      absl::IsInvalidArgument(why)) {
    return std::nullopt;
  }
  return why;
}

void DeleteShards(std::string_view prefix, int count) {
  for (int shard = 0; shard < count; ++shard) {
    Files().Delete(BundleDataPath(prefix, shard, count)).IgnoreError();
  }
}

// Which checkpoint the prefix has after an attempt to replace its index, and would have after a
// crash. Unless that is known, the shards of both must stay.
enum class InPlace { kOld, kNew, kUnknown };

struct Replacement {
  absl::Status status;
  InPlace in_place;
};

// Commits `staged`, which is the index of `entries` in `count` shards.
Replacement ReplaceIndex(std::string_view prefix, StagedFile& staged, int count,
                         const BundleEntries& entries) {
  const absl::Status renamed = staged.Commit();
  if (renamed.ok()) return {renamed, InPlace::kNew};
  const absl::StatusOr<std::optional<int>> found = CountShards(prefix);
  if (!found.ok()) return {renamed, InPlace::kUnknown};
  if (*found != count) {
    // A request to a store that was not refused may yet arrive.
    const bool is_settled = !IsInStore(prefix) || absl::IsPermissionDenied(renamed);
    return {renamed, is_settled ? InPlace::kOld : InPlace::kUnknown};
  }
  // The rename took place, but the sync of its directory failed, so a crash could bring the old
  // index back. A second sync would prove nothing, but a second rename has to be written anew.
  const auto again = StageBundleIndex(prefix, count, entries);
  if (again.ok() && (*again)->Commit().ok()) {
    return {absl::OkStatus(), InPlace::kNew};
  }
  return {renamed, InPlace::kUnknown};
}

absl::Status CopyFile(std::string_view from, std::string_view to) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadWholeFile(from, Cancellation()));
  ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> copy, StagedFile::Create(to));
  RETURN_IF_ERROR(copy->Append(bytes));
  RETURN_IF_ERROR(copy->Finish());
  return copy->Commit();
}

// Gives the first `count` shards of a checkpoint that claims one more their usual names as well.
absl::Status AddUsualNames(std::string_view prefix, int count) {
  uint64_t bytes = 0;
  for (int shard = 0; shard < count; ++shard) {
    ASSIGN_OR_RETURN(const FileStat stat, Files().Stat(BundleDataPath(prefix, shard, count + 1)));
    bytes += stat.size;
  }
  for (int shard = 0; shard < count; ++shard) {
    const std::string from = BundleDataPath(prefix, shard, count + 1);
    const std::string to = BundleDataPath(prefix, shard, count);
    const absl::Status linked = Files().Link(from, to);
    RETURN_IF_ERROR(linked.ok() || bytes > kMostBytesToCopy ? linked : CopyFile(from, to));
  }
  return absl::OkStatus();
}

// For people and scripts that expect as many files as the names say.
void AddEmptyShard(std::string_view prefix, int count) {
  const auto empty = Files().OpenForWriting(BundleDataPath(prefix, count, count + 1));
  if (empty.ok()) (*empty)->Close().IgnoreError();
}

// The checkpoint is whole under either set of names, so nothing here can fail the save.
void MoveToUsualNames(std::string_view prefix, const BundleEntries& entries, int count) {
  if (IsInStore(prefix)) return AddEmptyShard(prefix, count);  // It would take another copy.
  InPlace in_place = InPlace::kOld;
  if (AddUsualNames(prefix, count).ok()) {
    const auto index = StageBundleIndex(prefix, count, entries);
    if (index.ok()) in_place = ReplaceIndex(prefix, **index, count, entries).in_place;
  }
  if (in_place == InPlace::kNew) DeleteShards(prefix, count + 1);
  if (in_place != InPlace::kOld) return;
  DeleteShards(prefix, count);
  AddEmptyShard(prefix, count);
}

absl::Status MoveShards(absl::Span<const std::string> shards, std::string_view prefix, int count,
                        const PrefixLock& lock) {
  for (int shard = 0; shard < shards.size(); ++shard) {
    RETURN_IF_ERROR(lock.CheckHeld());
    const std::string to = BundleDataPath(prefix, shard, count);
    RETURN_IF_ERROR(IsInStore(prefix) ? Files().CopyWithinStore(shards[shard], to)
                                      : Files().Rename(shards[shard], to));
  }
  return absl::OkStatus();
}

void MoveShardsBack(absl::Span<const std::string> shards, std::string_view prefix, int count) {
  for (int shard = 0; shard < shards.size(); ++shard) {
    if (!absl::IsNotFound(Files().Stat(shards[shard]).status())) continue;
    Files().Rename(BundleDataPath(prefix, shard, count), shards[shard]).IgnoreError();
  }
}

// The numbers of shards of the checkpoint in place, of the new one, and in the new one's names.
struct Counts {
  static absl::StatusOr<Counts> For(std::string_view prefix, int usual) {
    ASSIGN_OR_RETURN(const std::optional<int> old, CountShards(prefix));
    return Counts{old, usual, old == usual ? usual + 1 : usual};
  }

  std::optional<int> old;
  int usual;
  int named;
};

// `place` gives the shards their names, and `withdraw` takes those away.
absl::Status Publish(std::string_view prefix, const PrefixLock& lock, const BundleEntries& entries,
                     const Counts& counts, absl::FunctionRef<absl::Status()> place,
                     absl::FunctionRef<void()> withdraw) {
  const auto [old_count, usual_count, count] = counts;
  ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> index,
                   StageBundleIndex(prefix, count, entries));

  InPlace in_place = InPlace::kOld;
  absl::Status status = place();
  RETURN_IF_ERROR(lock.CheckHeld());
  if (status.ok()) {
    const Replacement replacement = ReplaceIndex(prefix, *index, count, entries);
    status = replacement.status;
    in_place = replacement.in_place;
  }
  if (!lock.CheckHeld().ok()) return status;
  // A failed save that replaced nothing can still leave nothing.
  if (!status.ok() && in_place != InPlace::kOld && !old_count) {
    const absl::Status deleted = Files().Delete(BundleIndexPath(prefix));
    if (deleted.ok() || absl::IsNotFound(deleted)) in_place = InPlace::kOld;
  }

  if (in_place == InPlace::kNew) {
    DeleteShards(prefix, old_count.value_or(0));
    if (count != usual_count) MoveToUsualNames(prefix, entries, usual_count);
  } else if (in_place == InPlace::kOld) {
    withdraw();
  }
  return status;
}

}  // namespace

absl::Status PublishBundle(std::string_view prefix, const PrefixLock& lock,
                           const BundleEntries& entries, absl::Span<const std::string> shards,
                           UnpublishedShards unpublished,
                           absl::FunctionRef<absl::Status()> confirm) {
  ASSIGN_OR_RETURN(const Counts counts, Counts::For(prefix, static_cast<int>(shards.size())));
  const auto place = [&] {
    RETURN_IF_ERROR(MoveShards(shards, prefix, counts.named, lock));
    return confirm();
  };
  return Publish(prefix, lock, entries, counts, place, [&] {
    if (unpublished == UnpublishedShards::kMoveBack && !IsInStore(prefix)) {
      MoveShardsBack(shards, prefix, counts.named);
    } else {
      DeleteShards(prefix, counts.named);
    }
  });
}

absl::StatusOr<std::string> FreeShardPath(std::string_view prefix) {
  ASSIGN_OR_RETURN(const Counts counts, Counts::For(prefix, 1));
  return BundleDataPath(prefix, 0, counts.named);
}

absl::Status PublishUploadedBundle(std::string_view prefix, const PrefixLock& lock,
                                   const BundleEntries& entries, StagedFile& shard,
                                   absl::FunctionRef<absl::Status()> confirm) {
  ASSIGN_OR_RETURN(Counts counts, Counts::For(prefix, 1));
  counts.named = shard.path() == BundleDataPath(prefix, 0, 1) ? 1 : 2;
  if (counts.old == counts.named) {
    return Aborted("Another save to '", prefix, "' has finished during this one");
  }
  const auto place = [&] {
    RETURN_IF_ERROR(shard.Commit());
    return confirm();
  };
  return Publish(prefix, lock, entries, counts, place, [&] { DeleteShards(prefix, counts.named); });
}

}  // namespace tensord
