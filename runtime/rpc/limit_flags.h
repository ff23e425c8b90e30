// The flags that hold for the whole process: platform/task_limits.h, and --allowed_paths.
#ifndef TENSORD_RUNTIME_RPC_LIMIT_FLAGS_H_
#define TENSORD_RUNTIME_RPC_LIMIT_FLAGS_H_

#include <vector>

#include "absl/flags/commandlineflag.h"
#include "tensord/platform/status.h"

namespace tensord {

// Call it once Abseil has parsed them, and before a server starts. An error names the flag.
absl::Status ApplyLimitFlags();

std::vector<const absl::CommandLineFlag*> LimitFlags();

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_LIMIT_FLAGS_H_
