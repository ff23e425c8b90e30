// The parts of a sharded save. Each task writes a checkpoint PREFIX_temp/part-I-of-N, and one of
// them then merges these. All saves to one prefix use the same names, so the header of a part says
// which save it is of. Calls block.
#ifndef TENSORD_LIB_IO_BUNDLE_PARTS_H_
#define TENSORD_LIB_IO_BUNDLE_PARTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/io/bundle_files.h"
#include "tensord/lib/io/file_owner.h"
#include "tensord/platform/status.h"

namespace tensord {

// One run of an op that saves or merges.
using SaveStamp = tensorflow::BundleHeaderProto::SaveStamp;

// For a run that begins now, in the step with this id.
SaveStamp NewSaveStamp(int64_t step_id);

// Whether TensorFlow's savers would give a part this prefix.
bool IsBundlePart(std::string_view prefix);

// The process that made the stamp.
FileOwner OwnerOf(const SaveStamp& save);

// These take the prefix of a part.
// Equal for the parts of one save, and of its retries.
std::string GroupOfPart(std::string_view part);
// That of the merged checkpoint. Lock it to change a part, since the parts' own comes and goes.
std::string_view CheckpointDirectory(std::string_view part);
// Null for a part of stock's, or one with no sound index.
std::optional<SaveStamp> ReadStamp(std::string_view part);
absl::Status DeletePart(std::string_view part);

// Makes `part` of `entries` and the finished `shard`, which it commits. Its index is never beside
// the data of another save. ABORTED if it would replace that of a save which began later.
absl::Status PublishBundlePart(std::string_view part, const SaveStamp& save,
                               const BundleEntries& entries, StagedFile& shard,
                               const Cancellation& cancellation);

// Whether the part with this header has taken the place of one that the step wrote.
bool ReplacesPartOfStep(const tensorflow::BundleHeaderProto& header, int64_t step_id);

// Which files of a failed save to delete. Each includes the parts that its step has finished.
enum class Leftovers {
  // For when another save may have begun meanwhile.
  kFinishedInStep,
  // With the files that the step has not finished. For when its tasks know of the failure.
  kAllOfStep,
  // With the parts that may be of the same save: stock's, and the others that this process wrote
  // earlier, as for an eager program, which gives each op a step of its own.
  kFinishedInAnyStep,
};

// Deletes them from beside `part`, and then their directory if it is empty.
void DeleteBundleParts(std::string_view part, const SaveStamp& save, Leftovers leftovers);

}  // namespace tensord

#endif  // TENSORD_LIB_IO_BUNDLE_PARTS_H_
