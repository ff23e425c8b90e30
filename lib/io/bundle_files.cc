#include "tensord/lib/io/bundle_files.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "tensord/lib/io/tensor_slice_reader.h"

namespace tensord {
namespace {

using tensorflow::BundleEntryProto;
using tensorflow::BundleHeaderProto;

constexpr std::string_view kHeaderKey;
constexpr std::string_view kIndexSuffix = ".index";
constexpr std::string_view kIsV1 =
    "' is a checkpoint in the V1 format, which this op cannot read. Restore it, and save it with a "
    "default Saver";
constexpr int kFormatVersion = 1;
// Keeps a damaged header from costing time.
constexpr int kMaxShards = 1'000'000;

// A checkpoint in the V1 format is a table at the prefix itself, or several that it is a pattern
// of.
absl::Status WhyThereIsNoIndex(std::string_view prefix) {
  const std::vector<std::string> files =
      TensorSliceReader::FilesOf(prefix).value_or(std::vector<std::string>());
  if (files.empty()) {
    return NotFound("Failed to find any matching files for ", prefix, ": a checkpoint would have ",
                    BundleIndexPath(prefix));
  }
  if (!absl::EndsWith(files[0], kIndexSuffix) && SortedTable::Open(files[0]).ok()) {
    return Unimplemented("'", prefix, kIsV1);
  }
  return DataLoss("'", prefix, "' is not a checkpoint, or is a damaged one in the V1 format. ",
                  "For V2, give the part of its files' names that comes before '.index'");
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

bool IsV1Checkpoint(const absl::Status& opened) { return absl::EndsWith(opened.message(), kIsV1); }

std::string BundleIndexPath(std::string_view prefix) { return absl::StrCat(prefix, kIndexSuffix); }

std::string BundleDataPath(std::string_view prefix, int shard, int num_shards) {
  return absl::StrFormat("%s.data-%05d-of-%05d", prefix, shard, num_shards);
}

absl::StatusOr<BundleIndex> BundleIndex::Open(std::string_view prefix) {
  absl::StatusOr<BundleIndex> index = OpenV2(prefix);
  if (absl::IsNotFound(index.status())) return WhyThereIsNoIndex(prefix);
  return index;
}

absl::StatusOr<BundleIndex> BundleIndex::OpenV2(std::string_view prefix) {
  BundleIndex index;
  index.prefix_ = prefix;
  ASSIGN_OR_RETURN(index.table_, SortedTable::Open(BundleIndexPath(prefix)));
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
  header_ = std::move(header);
  return absl::OkStatus();
}

absl::StatusOr<BundleEntryProto> BundleIndex::ParseEntry(std::string_view bytes) const {
  BundleEntryProto entry;
  if (entry.ParseFromString(bytes) && entry.shard_id() >= 0 && entry.shard_id() < num_shards()) {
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

std::string StagingTag(const BundleHeaderProto::SaveStamp& save) {
  return absl::StrCat(static_cast<uint64_t>(save.step_id()));
}

absl::StatusOr<std::unique_ptr<StagedFile>> StageBundleIndex(
    std::string_view prefix, int num_shards, const BundleEntries& entries,
    const BundleHeaderProto::SaveStamp* stamp) {
  BundleHeaderProto header;
  header.set_num_shards(num_shards);
  header.mutable_version()->set_producer(kFormatVersion);
  if (stamp != nullptr) *header.mutable_tensord_save() = *stamp;
  std::map<std::string, std::string> values;
  values.emplace(kHeaderKey, header.SerializeAsString());
  for (const auto& [key, entry] : entries) values.emplace(key, entry.SerializeAsString());
  ASSIGN_OR_RETURN(
      std::unique_ptr<StagedFile> file,
      StagedFile::Create(BundleIndexPath(prefix), stamp != nullptr ? StagingTag(*stamp) : ""));
  RETURN_IF_ERROR(file->Append(EncodeSortedTable(values)));
  RETURN_IF_ERROR(file->Finish());
  return file;
}

}  // namespace tensord
