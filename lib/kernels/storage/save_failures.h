// When a kernel deletes the parts of a sharded save. Nothing here touches any other prefix.
#ifndef TENSORD_LIB_KERNELS_STORAGE_SAVE_FAILURES_H_
#define TENSORD_LIB_KERNELS_STORAGE_SAVE_FAILURES_H_

#include <string_view>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/io/bundle_parts.h"
#include "tensord/platform/status.h"

namespace tensord {

// After `save` could not write or merge `part`. Blocks. The parts that other tasks finish before
// they hear of the failure are deleted later.
void DeletePartsOfFailedSave(const Context& context, std::string_view part, const SaveStamp& save,
                             const absl::Status& failure);

// After `save` has written `part`: for a failure while the step still runs on this task.
void DeletePartsIfStepFails(const Context& context, std::string_view part, const SaveStamp& save);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_SAVE_FAILURES_H_
