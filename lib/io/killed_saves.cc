#include "tensord/lib/io/killed_saves.h"

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "re2/re2.h"
#include "tensord/lib/io/directory_lock.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/io/prefix_lock.h"
#include "tensord/lib/io/staged_file.h"
#include "tensord/platform/file_system.h"

namespace tensord {
namespace {

// The files of one sharded save, and of any earlier tries.
struct Parts {
  std::set<std::string> finished;
  std::set<std::string> killed_steps;  // By StagingTag.
  bool is_being_written = false;
};

// Null unless `path` is that of an index or a shard.
std::optional<std::string> PrefixOf(std::string_view path) {
  static const LazyRE2 kFile = {R"((?s)(.*)\.(?:index|data-\d+-of-\d+))", RE2::Latin1};
  std::string prefix;
  return RE2::FullMatch(path, *kFile, &prefix) ? std::optional(prefix) : std::nullopt;
}

std::vector<std::string> PathsIn(std::string_view directory) {
  std::vector<std::string> paths = Files().List(directory).value_or(std::vector<std::string>());
  for (std::string& name : paths) name = JoinPath(directory, name);
  return paths;
}

// Those that a save had renamed when it was killed, just before it could rename its index.
void DeleteShardsWithoutIndex(const std::string& prefix, const Cancellation& cancellation) {
  const auto lock = PrefixLock::Acquire(prefix, cancellation);
  const absl::StatusOr<BundleIndex> index = BundleIndex::Open(prefix);
  if (!lock.ok() || (!index.ok() && !absl::IsNotFound(index.status()))) return;
  const RE2 shard(RE2::QuoteMeta(Basename(prefix)) + R"(\.data-\d+-of-(\d+))", RE2::Latin1);
  for (const std::string& path : PathsIn(Dirname(prefix))) {
    int count = 0;
    if (RE2::FullMatch(Basename(path), shard, &count) &&
        (!index.ok() || count != index->num_shards())) {
      Files().Delete(path).IgnoreError();
    }
  }
}

// Returns whether the parts were those of a killed save.
bool DeleteIfKilled(Parts& parts, const Cancellation& cancellation) {
  if (parts.is_being_written) return false;
  for (const std::string& part : parts.finished) {
    const std::optional<SaveStamp> stamp = ReadStamp(part);
    if (stamp && OwnerOf(*stamp).IsGone()) parts.killed_steps.insert(StagingTag(*stamp));
  }
  if (parts.killed_steps.empty() || parts.finished.empty()) return !parts.killed_steps.empty();
  const auto lock = DirectoryLock::Acquire(CheckpointDirectory(*parts.finished.begin()),
                                           [&] { return cancellation.status(); });
  if (!lock.ok()) return false;
  std::vector<std::string> of_stock;
  bool has_retry = false;
  for (const std::string& part : parts.finished) {
    const std::optional<SaveStamp> stamp = ReadStamp(part);
    if (!stamp) {
      of_stock.push_back(part);
    } else if (parts.killed_steps.count(StagingTag(*stamp)) > 0) {
      DeletePart(part).IgnoreError();
    } else {
      has_retry = true;
    }
  }
  if (has_retry) return false;
  for (const std::string& part : of_stock) DeletePart(part).IgnoreError();
  return true;
}

// Spares the finished parts of `own_group`, and the files of the step `own_tag`, whatever the
// clocks of its other tasks say. Returns whether a sharded save was killed there.
bool Sweep(const std::vector<std::string>& paths, const std::string& own_group,
           const std::string& own_tag, const Cancellation& cancellation) {
  std::map<std::string, Parts> groups;
  for (const std::string& path : paths) {
    const bool may_be_staged = absl::StrContains(path, ".tempstate");
    if (!may_be_staged && !absl::StrContains(path, "part-")) continue;
    const auto staged = may_be_staged ? StagedFile::Name::Parse(path) : std::nullopt;
    const std::optional<std::string> prefix = PrefixOf(staged ? staged->destination : path);
    if (!prefix) continue;
    const bool is_orphan = staged && staged->tag != own_tag && staged->owner.IsGone();
    if (IsBundlePart(*prefix)) {
      Parts& parts = groups[GroupOfPart(*prefix)];
      if (!staged) parts.finished.insert(*prefix);
      if (is_orphan) parts.killed_steps.emplace(staged->tag);
      parts.is_being_written |= staged && !is_orphan;
    } else if (is_orphan && absl::EndsWith(staged->destination, ".index")) {
      DeleteShardsWithoutIndex(*prefix, cancellation);
    }
    if (is_orphan) Files().Delete(path).IgnoreError();
  }
  groups.erase(own_group);
  bool was_killed = false;
  for (auto& [group, parts] : groups) was_killed |= DeleteIfKilled(parts, cancellation);
  return was_killed;
}

}  // namespace

void SweepKilledSaves(std::string_view prefix, const SaveStamp& save,
                      const Cancellation& cancellation) {
  const bool is_part = IsBundlePart(prefix);
  const std::string_view directory = is_part ? CheckpointDirectory(prefix) : Dirname(prefix);
  // This save's other tasks may have written theirs already, and will replace any that are older.
  // The group is spelled as a listing would spell it.
  std::string own_group;
  if (is_part) {
    const std::string_view parent = Dirname(prefix);
    own_group = GroupOfPart(JoinPath(
        parent == directory ? std::string(directory) : JoinPath(directory, Basename(parent)),
        Basename(prefix)));
  }
  const std::vector<std::string> paths = PathsIn(directory);
  Sweep(paths, own_group, StagingTag(save), cancellation);
  for (const std::string& path : paths) {
    if (absl::StrContains(Basename(path), "_temp") && !PrefixOf(path) &&
        Sweep(PathsIn(path), own_group, StagingTag(save), cancellation)) {
      DeleteDirectoryIfEmpty(path);
    }
  }
}

}  // namespace tensord
