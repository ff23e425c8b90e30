// Deletes the parts of a sharded save that will never be merged. No one else would, and they may be
// what fills the disk. Every `part` is one for which IsBundlePart holds. Thread-safe.
#ifndef TENSORD_LIB_IO_FAILED_SAVES_H_
#define TENSORD_LIB_IO_FAILED_SAVES_H_

#include <cstdint>
#include <string_view>

#include "tensord/lib/io/bundle_parts.h"
#include "tensord/platform/status.h"

namespace tensord {

// As `save` begins to write `part`. Only the latest saves are remembered, for the last two below.
void RememberSave(std::string_view part, const SaveStamp& save);

// After `save` has failed. Each also deletes, later, the parts that other tasks finish before they
// hear of the failure. The first blocks.
void DeletePartsNow(std::string_view part, const SaveStamp& save, Leftovers leftovers);
void DeletePartsSoon(std::string_view part, const SaveStamp& save);

// For a step that has failed, perhaps after it wrote a part in this process. Does not block.
void DeletePartsOfFailedStep(int64_t step_id);

// For a step that was to merge the parts that it wrote, and has ended in an unknown way. If they
// are still there it has failed, and stock's parts go too, so call it only while no retry can have
// begun. Does not block, and `done` gets OK.
void DeleteUnmergedParts(int64_t step_id, Done done);

}  // namespace tensord

#endif  // TENSORD_LIB_IO_FAILED_SAVES_H_
