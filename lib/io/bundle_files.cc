#include "tensord/lib/io/bundle_files.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "tensord/lib/io/glob.h"
#include "tensord/lib/io/staged_file.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

using tensorflow::BundleEntryProto;
using tensorflow::BundleHeaderProto;

constexpr std::string_view kHeaderKey;
constexpr std::string_view kIndexSuffix = ".index";
constexpr int kFormatVersion = 1;
// Keeps a damaged header from costing time.
constexpr int kMaxShards = 1'000'000;

// A checkpoint in the V1 format is a table at the prefix itself, or several that it is a pattern
// of.
absl::Status WhyThereIsNoIndex(std::string_view prefix) {
  const std::vector<std::string> files = Glob(prefix).value_or(std::vector<std::string>());
  if (files.empty()) {
    return NotFound("Failed to find any matching files for ", prefix, ": a checkpoint would have ",
                    BundleIndexPath(prefix));
  }
  if (!absl::EndsWith(files[0], kIndexSuffix) && SortedTable::Open(files[0]).ok()) {
    return Unimplemented("'", prefix, "' is a checkpoint in the V1 format, and tensord reads only ",
                         "V2. Restore it in a local session and save it with a default Saver");
  }
  return DataLoss("'", prefix, "' is not a checkpoint. Give the part of its files' names that ",
                  "comes before '.index'");
}

absl::StatusOr<std::unique_ptr<StagedFile>> StageIndex(std::string_view prefix,
                                                       const BundleEntries& entries,
                                                       int num_shards) {
  BundleHeaderProto header;
  header.set_num_shards(num_shards);
  header.mutable_version()->set_producer(kFormatVersion);
  std::map<std::string, std::string> values;
  values.emplace(kHeaderKey, header.SerializeAsString());
  for (const auto& [key, entry] : entries) values.emplace(key, entry.SerializeAsString());
  ASSIGN_OR_RETURN(std::unique_ptr<StagedFile> file, StagedFile::Create(BundleIndexPath(prefix)));
  RETURN_IF_ERROR(file->Append(EncodeSortedTable(values)));
  RETURN_IF_ERROR(file->Finish());
  return file;
}

// Zero if there is no checkpoint.
int CountShards(std::string_view prefix) {
  const absl::StatusOr<BundleIndex> index = BundleIndex::Open(prefix);
  return index.ok() ? index->num_shards() : 0;
}

// Deletes the shards of a checkpoint that has `num_shards`, unless the index now leads to them.
void DeleteUnusedShards(std::string_view prefix, int num_shards) {
  if (num_shards == 0) return;
  const absl::StatusOr<BundleIndex> index = BundleIndex::Open(prefix);
  if (index.ok() ? index->num_shards() == num_shards : !absl::IsNotFound(index.status())) return;
  for (int shard = 0; shard < num_shards; ++shard) {
    Files().Delete(BundleDataPath(prefix, shard, num_shards)).IgnoreError();
  }
}

// A shard's name depends only on the prefix and on the number of shards. So to free the names that
// the old checkpoint has, the new one first replaces it under those for one shard more. No entry
// leads to the extra shard, so no reader misses it. Does nothing where files cannot be linked.
absl::Status PublishUnderSpareNames(std::string_view prefix, const BundleEntries& entries,
                                    absl::Span<const std::string> shards) {
  const int count = static_cast<int>(shards.size()) + 1;
  for (int shard = 0; shard < shards.size(); ++shard) {
    const std::string spare = BundleDataPath(prefix, shard, count);
    Files().Delete(spare).IgnoreError();  // A crash may have left one.
    absl::Status linked = Files().Link(shards[shard], spare);
    if (absl::IsResourceExhausted(linked)) return linked;
    if (!linked.ok()) return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> index, StageIndex(prefix, entries, count));
  return Files().Rename(index->path(), BundleIndexPath(prefix));
}

absl::Status RenameIntoPlace(std::string_view prefix, const StagedFile& index,
                             absl::Span<const std::string> shards) {
  const int count = static_cast<int>(shards.size());
  for (int shard = 0; shard < count; ++shard) {
    RETURN_IF_ERROR(Files().Rename(shards[shard], BundleDataPath(prefix, shard, count)));
  }
  return Files().Rename(index.path(), BundleIndexPath(prefix));
}

}  // namespace

absl::Status AddBundleEntry(const std::string& key, const BundleEntryProto& entry,
                            BundleEntries& entries) {
  if (key == kHeaderKey) return InvalidArgument("A tensor in a checkpoint needs a name");
  const auto [place, is_new] = entries.try_emplace(key, entry);
  if (is_new) return absl::OkStatus();
  BundleEntryProto& known = place->second;
  if (known.slices().empty() || entry.slices().empty()) {
    return InvalidArgument("Duplicate tensor keyed by ", absl::Utf8SafeCHexEscape(key));
  }
  if (known.dtype() != entry.dtype() ||
      known.shape().SerializeAsString() != entry.shape().SerializeAsString()) {
    return InvalidArgument("The slices of ", key, " disagree on its type or shape");
  }
  known.mutable_slices()->MergeFrom(entry.slices());
  return absl::OkStatus();
}

std::string BundleIndexPath(std::string_view prefix) { return absl::StrCat(prefix, kIndexSuffix); }

std::string BundleDataPath(std::string_view prefix, int shard, int num_shards) {
  return absl::StrFormat("%s.data-%05d-of-%05d", prefix, shard, num_shards);
}

absl::StatusOr<BundleIndex> BundleIndex::Open(std::string_view prefix) {
  absl::StatusOr<std::unique_ptr<SortedTable>> table = SortedTable::Open(BundleIndexPath(prefix));
  if (absl::IsNotFound(table.status())) return WhyThereIsNoIndex(prefix);
  BundleIndex index;
  index.prefix_ = prefix;
  ASSIGN_OR_RETURN(index.table_, std::move(table));
  RETURN_IF_ERROR(index.ReadHeader());
  return index;
}

absl::Status BundleIndex::ReadHeader() {
  const absl::StatusOr<std::string> bytes = table_->Find(kHeaderKey);
  if (!bytes.ok() && !absl::IsNotFound(bytes.status())) return bytes.status();
  BundleHeaderProto header;
  if (!bytes.ok() || !header.ParseFromString(*bytes) || header.num_shards() < 0 ||
      header.num_shards() > kMaxShards) {
    return DataLoss("The checkpoint '", prefix_, "' has no valid header");
  }
  if (header.endianness() != BundleHeaderProto::LITTLE) {
    return Unimplemented("The checkpoint '", prefix_, "' is from a big-endian machine");
  }
  const auto& refused = header.version().bad_consumers();
  if (header.version().min_consumer() > kFormatVersion ||
      std::find(refused.begin(), refused.end(), kFormatVersion) != refused.end()) {
    return InvalidArgument("The checkpoint '", prefix_, "' is in version ",
                           header.version().producer(),
                           " of the format, and tensord reads version ", kFormatVersion);
  }
  num_shards_ = header.num_shards();
  return absl::OkStatus();
}

absl::StatusOr<BundleEntryProto> BundleIndex::ParseEntry(std::string_view bytes) const {
  BundleEntryProto entry;
  if (entry.ParseFromString(bytes) && entry.shard_id() >= 0 && entry.shard_id() < num_shards_) {
    return entry;
  }
  return DataLoss("The index of '", prefix_, "' has a malformed entry");
}

absl::StatusOr<BundleEntryProto> BundleIndex::Find(std::string_view key) {
  const absl::StatusOr<std::string> bytes = table_->Find(key);
  if (key == kHeaderKey || absl::IsNotFound(bytes.status())) {
    return NotFound("Key ", absl::Utf8SafeCHexEscape(key), " not found in checkpoint '", prefix_,
                    "'");
  }
  RETURN_IF_ERROR(bytes.status());
  return ParseEntry(*bytes);
}

absl::StatusOr<BundleEntries> BundleIndex::ReadAll() {
  BundleEntries entries;
  RETURN_IF_ERROR(table_->ForEach([&](std::string_view key, std::string_view bytes) {
    if (key == kHeaderKey) return absl::OkStatus();
    ASSIGN_OR_RETURN(entries[std::string(key)], ParseEntry(bytes));
    return absl::OkStatus();
  }));
  return entries;
}

absl::Status PublishBundle(std::string_view prefix, const BundleEntries& entries,
                           absl::Span<const std::string> shards) {
  const int count = static_cast<int>(shards.size());
  // Whatever needs room on the disk comes before the first rename.
  ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> index, StageIndex(prefix, entries, count));

  // Two saves to one prefix would otherwise leave the index of one with the data of the other.
  static absl::NoDestructor<Mutex> renaming;
  const MutexLock lock(*renaming);
  const int old_count = CountShards(prefix);
  const bool reuses_names = old_count == count;
  absl::Status status;
  if (reuses_names) status = PublishUnderSpareNames(prefix, entries, shards);
  if (status.ok()) status = RenameIntoPlace(prefix, *index, shards);
  DeleteUnusedShards(prefix, reuses_names ? count + 1 : old_count);
  if (!status.ok()) DeleteUnusedShards(prefix, count);
  return status;
}

}  // namespace tensord
