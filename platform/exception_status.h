#ifndef TENSORD_PLATFORM_EXCEPTION_STATUS_H_
#define TENSORD_PLATFORM_EXCEPTION_STATUS_H_

#include "tensord/platform/status.h"

namespace tensord {

// Inside a catch block: the error for what was thrown, which is how the standard library reports
// a lack of memory.
absl::Status StatusOfCurrentException();

}  // namespace tensord

#endif  // TENSORD_PLATFORM_EXCEPTION_STATUS_H_
