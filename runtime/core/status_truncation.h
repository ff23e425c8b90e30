#ifndef TENSORD_RUNTIME_CORE_STATUS_TRUNCATION_H_
#define TENSORD_RUNTIME_CORE_STATUS_TRUNCATION_H_

#include "absl/status/status.h"

namespace tensord {

// The same code and payloads, with a message that fits in gRPC's metadata. Past that limit gRPC
// would report a failure of its own in the error's place.
absl::Status Truncated(const absl::Status& status);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_STATUS_TRUNCATION_H_
