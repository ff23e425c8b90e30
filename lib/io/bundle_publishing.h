// Puts finished files in the place of a checkpoint, which may hold an earlier one.
#ifndef TENSORD_LIB_IO_BUNDLE_PUBLISHING_H_
#define TENSORD_LIB_IO_BUNDLE_PUBLISHING_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/io/bundle_files.h"
#include "tensord/lib/io/prefix_lock.h"
#include "tensord/platform/status.h"

namespace tensord {

// What becomes of the shards of a checkpoint that could not be published.
enum class UnpublishedShards { kDelete, kMoveBack };

// Makes a checkpoint of `entries` and of `shards`, which are renamed, or in a store copied.
// `confirm` may refuse once they have been. Whatever fails, and whenever the process ends, a prefix
// that had a checkpoint has a whole one: the old, and then the new. Once `lock` is lost, it leaves
// the files to the new holder. Blocks.
absl::Status PublishBundle(std::string_view prefix, const PrefixLock& lock,
                           const BundleEntries& entries, absl::Span<const std::string> shards,
                           UnpublishedShards unpublished,
                           absl::FunctionRef<absl::Status()> confirm);

// An upload cannot change its name, so it must begin with one that the prefix's checkpoint does not
// use. This is that of a new checkpoint's only shard. Blocks.
absl::StatusOr<std::string> FreeShardPath(std::string_view prefix);

// PublishBundle for a finished upload to that path. ABORTED if another save has taken it since.
absl::Status PublishUploadedBundle(std::string_view prefix, const PrefixLock& lock,
                                   const BundleEntries& entries, StagedFile& shard,
                                   absl::FunctionRef<absl::Status()> confirm);

}  // namespace tensord

#endif  // TENSORD_LIB_IO_BUNDLE_PUBLISHING_H_
