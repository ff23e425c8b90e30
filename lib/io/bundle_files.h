// The files of a checkpoint, which TensorFlow calls a bundle: an index, and shards of data.
#ifndef TENSORD_LIB_IO_BUNDLE_FILES_H_
#define TENSORD_LIB_IO_BUNDLE_FILES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "tensord/lib/io/sorted_table.h"
#include "tensord/lib/io/staged_file.h"
#include "tensord/platform/status.h"
#include "tensord/protobuf/tensor_bundle.pb.h"

namespace tensord {

// Data is checked and moved in pieces of this size, which stay in the CPU's cache meanwhile.
inline constexpr int64_t kBundlePieceBytes = int64_t{1} << 20;

// By the name of a tensor, or the key of a slice.
using BundleEntries = std::map<std::string, tensorflow::BundleEntryProto>;

// A key may come twice only to list more slices of one tensor.
absl::Status AddBundleEntry(const std::string& key, const tensorflow::BundleEntryProto& entry,
                            BundleEntries& entries);

std::string BundleIndexPath(std::string_view prefix);
std::string BundleDataPath(std::string_view prefix, int shard, int num_shards);

// Whether BundleIndex::Open has failed because the checkpoint is in the V1 format.
bool IsV1Checkpoint(const absl::Status& opened);

// For one thread at a time.
class BundleIndex {
 public:
  // NOT_FOUND if there is no checkpoint, UNIMPLEMENTED for one in the V1 format.
  static absl::StatusOr<BundleIndex> Open(std::string_view prefix);
  // NOT_FOUND if there is no index. It does not look for the reason.
  static absl::StatusOr<BundleIndex> OpenV2(std::string_view prefix);

  const tensorflow::BundleHeaderProto& header() const { return header_; }
  int num_shards() const { return header_.num_shards(); }

  absl::StatusOr<tensorflow::BundleEntryProto> Find(std::string_view key);
  absl::StatusOr<BundleEntries> ReadAll();

 private:
  absl::Status ReadHeader();
  absl::StatusOr<tensorflow::BundleEntryProto> ParseEntry(std::string_view bytes) const;

  std::string prefix_;
  std::unique_ptr<SortedTable> table_;
  tensorflow::BundleHeaderProto header_;
};

// For StagedFile::Create, so that the unfinished files of a part say which step they are of.
std::string StagingTag(const tensorflow::BundleHeaderProto::SaveStamp& save);

// A finished index, for the caller to commit. Blocks.
absl::StatusOr<std::unique_ptr<StagedFile>> StageBundleIndex(
    std::string_view prefix, int num_shards, const BundleEntries& entries,
    const tensorflow::BundleHeaderProto::SaveStamp* stamp = nullptr);

}  // namespace tensord

#endif  // TENSORD_LIB_IO_BUNDLE_FILES_H_
