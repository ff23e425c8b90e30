#include "tensord/lib/io/bundle_parts.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "re2/re2.h"
#include "tensord/lib/io/directory_lock.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/io/staged_file.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

// More saves than this do not overlap. It bounds the header of a part that no one merges.
constexpr int kMostReplacedSteps = 64;
// A stamp's number has the day above these bits.
constexpr int kCountBits = 40;

struct PartName {
  std::string_view stem;      // Up to the part's number, without the directory.
  std::string_view of_count;  // What follows the number.
  bool has_own_directory;
};

// On S3 the parts are PREFIX.part-I-of-N. Older savers put a UUID after "_temp".
std::optional<PartName> ParsePartName(std::string_view prefix) {
  static const LazyRE2 kInDirectory = {R"((?s).*_temp(?:_[0-9a-f]{32})?/(part-)\d+(-of-\d+))",
                                       RE2::Latin1};
  static const LazyRE2 kOnS3 = {R"((?s)s3://.*/([^/]*\.part-)\d+(-of-\d+))", RE2::Latin1};
  PartName name;
  name.has_own_directory = RE2::FullMatch(prefix, *kInDirectory, &name.stem, &name.of_count);
  if (name.has_own_directory || RE2::FullMatch(prefix, *kOnS3, &name.stem, &name.of_count)) {
    return name;
  }
  return std::nullopt;
}

bool BeganEarlierInSameProcess(const SaveStamp& first, const SaveStamp& second) {
  return first.process() == second.process() && first.number() < second.number();
}

bool IsLeftOver(std::string_view other, std::string_view part, const SaveStamp& save,
                Leftovers leftovers) {
  const std::optional<SaveStamp> stamp = ReadStamp(other);
  if (stamp && stamp->step_id() == save.step_id()) return true;
  if (leftovers != Leftovers::kFinishedInAnyStep) return false;
  // A save writes no part twice, so one that has this part's own name is another save's.
  return !stamp || (BeganEarlierInSameProcess(*stamp, save) && Basename(other) != Basename(part));
}

absl::Status DeleteIndex(std::string_view part) {
  absl::Status deleted = Files().Delete(BundleIndexPath(part));
  return absl::IsNotFound(deleted) || absl::IsUnimplemented(deleted) ? absl::OkStatus() : deleted;
}

}  // namespace

SaveStamp NewSaveStamp(int64_t step_id) {
  // Tells this process from an earlier one that had its id.
  static const uint64_t random_bits = RandomId() << FileOwner::kProcessBits;
  static std::atomic<uint64_t> last_number = 0;
  const FileOwner owner = FileOwner::Current();
  uint64_t last = last_number;
  uint64_t number = 0;
  do {
    number = std::max(last + 1, uint64_t{owner.day} << kCountBits);
  } while (!last_number.compare_exchange_weak(last, number));
  SaveStamp save;
  save.set_step_id(step_id);
  save.set_process(random_bits | owner.process);
  save.set_number(number);
  return save;
}

FileOwner OwnerOf(const SaveStamp& save) {
  return {save.process() % (uint64_t{1} << FileOwner::kProcessBits),
          static_cast<uint16_t>(save.number() >> kCountBits)};
}

bool IsBundlePart(std::string_view prefix) { return ParsePartName(prefix).has_value(); }

std::string GroupOfPart(std::string_view part) {
  const PartName name = ParsePartName(part).value();
  return absl::StrCat(Dirname(part), "/", name.stem, name.of_count);
}

std::string_view CheckpointDirectory(std::string_view part) {
  return ParsePartName(part)->has_own_directory ? Dirname(Dirname(part)) : Dirname(part);
}

std::optional<SaveStamp> ReadStamp(std::string_view part) {
  const absl::StatusOr<BundleIndex> index = BundleIndex::OpenV2(part);
  if (!index.ok() || !index->header().has_tensord_save()) return std::nullopt;
  return index->header().tensord_save();
}

// The index goes first, so that it never describes other data.
absl::Status DeletePart(std::string_view part) {
  RETURN_IF_ERROR(DeleteIndex(part));
  Files().Delete(BundleDataPath(part, 0, 1)).IgnoreError();
  return absl::OkStatus();
}

absl::Status PublishBundlePart(std::string_view part, const SaveStamp& save,
                               const BundleEntries& entries, StagedFile& shard,
                               const Cancellation& cancellation) {
  const auto is_wanted = [&] { return cancellation.status(); };
  ASSIGN_OR_RETURN(const auto lock, DirectoryLock::Acquire(CheckpointDirectory(part), is_wanted));
  SaveStamp stamp = save;
  if (const std::optional<SaveStamp> old = ReadStamp(part)) {
    if (BeganEarlierInSameProcess(save, *old)) {
      return Aborted("A save to the same prefix that began later has written '", part, "'");
    }
    stamp.add_replaced_step_ids(old->step_id());
    for (const int64_t id : old->replaced_step_ids()) {
      if (stamp.replaced_step_ids_size() < kMostReplacedSteps) stamp.add_replaced_step_ids(id);
    }
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> index,
                   StageBundleIndex(part, /*num_shards=*/1, entries, &stamp));
  RETURN_IF_ERROR(is_wanted());
  // In a store, to delete the data could also undo the upload that is to replace it.
  RETURN_IF_ERROR(Files().TraitsOf(part).has_rename ? DeletePart(part) : DeleteIndex(part));
  absl::Status status = shard.Commit();
  if (status.ok()) status = index->Commit();
  if (!status.ok()) DeletePart(part).IgnoreError();
  return status;
}

bool ReplacesPartOfStep(const tensorflow::BundleHeaderProto& header, int64_t step_id) {
  const SaveStamp& stamp = header.tensord_save();
  return stamp.step_id() != step_id && absl::c_linear_search(stamp.replaced_step_ids(), step_id);
}

void DeleteBundleParts(std::string_view part, const SaveStamp& save, Leftovers leftovers) {
  const std::optional<PartName> name = ParsePartName(part);
  if (!name) return;
  const RE2 file_of_part(absl::StrCat("(", RE2::QuoteMeta(name->stem), R"(\d+)", name->of_count,
                                      R"()\.(?:index|data-00000-of-00001)(\.tempstate\w+)?)"),
                         RE2::Latin1);
  const std::string staged_by_step = absl::StrCat(".tempstate", StagingTag(save), "_");
  const std::string_view directory = Dirname(part);
  const absl::StatusOr<std::vector<std::string>> files = Files().List(directory);
  if (!files.ok()) return;
  std::set<std::string> finished;
  for (const std::string& file : *files) {
    std::string_view prefix;
    std::string_view staged;
    if (!RE2::FullMatch(file, file_of_part, &prefix, &staged)) continue;
    if (staged.empty()) {
      finished.insert(JoinPath(directory, prefix));
    } else if (leftovers == Leftovers::kAllOfStep && absl::StartsWith(staged, staged_by_step)) {
      Files().Delete(JoinPath(directory, file)).IgnoreError();
    }
  }
  if (!finished.empty()) {
    // Going on without the lock can at worst fail another save, and cannot damage a checkpoint.
    using Clock = std::chrono::steady_clock;
    const Clock::time_point give_up = Clock::now() + std::chrono::seconds(5);
    const auto lock = DirectoryLock::Acquire(CheckpointDirectory(part), [&] {
      return Clock::now() < give_up ? absl::OkStatus() : DeadlineExceeded("The lock is held");
    });
    for (const std::string& other : finished) {
      if (IsLeftOver(other, part, save, leftovers)) DeletePart(other).IgnoreError();
    }
  }
  if (name->has_own_directory) DeleteDirectoryIfEmpty(directory);
}

}  // namespace tensord
