#ifndef TENSORD_LIB_IO_KILLED_SAVES_H_
#define TENSORD_LIB_IO_KILLED_SAVES_H_

#include <string_view>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/io/bundle_parts.h"

namespace tensord {

// Deletes what the saves of killed tasks have left in the directory of the checkpoint that `save`
// to `prefix` belongs to. It goes by FileOwner::IsGone, so it spares every save that is under way.
// Blocks, and gives up on any error.
void SweepKilledSaves(std::string_view prefix, const SaveStamp& save,
                      const Cancellation& cancellation);

}  // namespace tensord

#endif  // TENSORD_LIB_IO_KILLED_SAVES_H_
