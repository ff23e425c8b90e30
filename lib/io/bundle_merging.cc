#include "tensord/lib/io/bundle_merging.h"

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/hash/hash.h"
#include "tensord/lib/io/bundle_files.h"
#include "tensord/lib/io/bundle_parts.h"
#include "tensord/lib/io/bundle_publishing.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/io/prefix_lock.h"
#include "tensord/platform/file_system.h"

namespace tensord {
namespace {

struct Source {
  static absl::StatusOr<Source> Read(const std::string& prefix) {
    ASSIGN_OR_RETURN(BundleIndex index, BundleIndex::OpenV2(prefix));
    ASSIGN_OR_RETURN(BundleEntries entries, index.ReadAll());
    size_t digest = absl::HashOf(index.header().SerializeAsString());
    for (const auto& [key, entry] : entries) digest = absl::HashOf(digest, key, entry.crc32c());
    return Source{prefix, index.header(), std::move(entries), digest};
  }

  std::string prefix;
  tensorflow::BundleHeaderProto header;
  BundleEntries entries;
  size_t digest;  // Of the index.
};

absl::Status Replaced(std::string_view part) {
  return Aborted("Another save to the same prefix has replaced '", part, "'");
}

absl::StatusOr<std::vector<Source>> ReadSources(absl::Span<const std::string> parts,
                                                const MergeOptions& options) {
  std::vector<Source> sources;
  const std::string* missing = nullptr;
  for (const std::string& part : parts) {
    absl::StatusOr<Source> source = Source::Read(part);
    if (absl::IsNotFound(source.status())) {
      if (missing == nullptr) missing = &part;
      continue;
    }
    RETURN_IF_ERROR(source.status());
    if (ReplacesPartOfStep(source->header, options.step_id)) return Replaced(part);
    sources.push_back(*std::move(source));
  }
  if (missing != nullptr && !options.allow_missing_parts) {
    return InvalidArgument("allow_missing_files was set to false and ", *missing, " did not ",
                           "exist. The tasks of a sharded save must share a file system, and no ",
                           "other save may use its prefix meanwhile");
  }
  if (sources.empty()) return InvalidArgument("At least one prefix checkpoint file must exist");
  return sources;
}

absl::Status CheckIsUnchanged(const Source& source) {
  const absl::StatusOr<Source> now = Source::Read(source.prefix);
  if (!now.ok() && !absl::IsNotFound(now.status())) return now.status();
  return now.ok() && now->digest == source.digest ? absl::OkStatus() : Replaced(source.prefix);
}

// Empties the entries of `source` into `merged`, and appends the shards that they lead to.
absl::Status Join(Source& source, BundleEntries& merged, std::vector<std::string>& shards) {
  std::map<int, int> new_ids;
  for (auto& [key, entry] : std::exchange(source.entries, {})) {
    if (entry.slices().empty()) {
      const auto [id, is_new] = new_ids.try_emplace(entry.shard_id(), shards.size());
      if (is_new) {
        shards.push_back(BundleDataPath(source.prefix, id->first, source.header.num_shards()));
        RETURN_IF_ERROR(Files().Stat(shards.back()).status());
      }
      entry.set_shard_id(id->second);
    }
    RETURN_IF_ERROR(WithSuffix(AddBundleEntry(key, entry, merged),
                               absl::StrCat(", when merging ", source.prefix)));
  }
  return absl::OkStatus();
}

// Its index, and the shards that no entry led to.
void DeleteRest(const Source& source) {
  if (!CheckIsUnchanged(source).ok()) return;
  const int count = source.header.num_shards();
  for (int shard = 0; shard < count; ++shard) {
    Files().Delete(BundleDataPath(source.prefix, shard, count)).IgnoreError();
  }
  Files().Delete(BundleIndexPath(source.prefix)).IgnoreError();
}

}  // namespace

absl::Status MergeBundles(absl::Span<const std::string> parts, std::string_view prefix,
                          const MergeOptions& options) {
  RETURN_IF_ERROR(MakeLastDirectoryFor(prefix));
  ASSIGN_OR_RETURN(const auto lock, PrefixLock::Acquire(prefix, options.cancellation));
  ASSIGN_OR_RETURN(std::vector<Source> sources, ReadSources(parts, options));
  BundleEntries merged;
  std::vector<std::string> shards;
  for (Source& source : sources) RETURN_IF_ERROR(Join(source, merged, shards));

  // A task on another host may write a part at any time. But it deletes a part's index before it
  // replaces the data, so the shards that were moved are the right ones if the indexes are.
  const auto confirm = [&] {
    for (const Source& source : sources) RETURN_IF_ERROR(CheckIsUnchanged(source));
    return options.cancellation.status();
  };
  // To move a part's shard back could put it beside the index of another save.
  const UnpublishedShards unpublished = absl::c_all_of(parts, IsBundlePart)
                                            ? UnpublishedShards::kDelete
                                            : UnpublishedShards::kMoveBack;
  RETURN_IF_ERROR(PublishBundle(prefix, *lock, merged, shards, unpublished, confirm));
  for (const Source& source : sources) {
    if (source.prefix != prefix) DeleteRest(source);
  }
  return absl::OkStatus();
}

}  // namespace tensord
