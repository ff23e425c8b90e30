#ifndef TENSORD_RUNTIME_CORE_SHUTTING_DOWN_H_
#define TENSORD_RUNTIME_CORE_SHUTTING_DOWN_H_

#include "tensord/platform/status.h"

namespace tensord {

// What a task's services answer once it drains or stops. Clients and masters try again on this
// code.
inline absl::Status ShuttingDown() { return Unavailable("The task is shutting down"); }

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_SHUTTING_DOWN_H_
