#ifndef TENSORD_RUNTIME_RPC_TESTING_PORT_TESTING_H_
#define TENSORD_RUNTIME_RPC_TESTING_PORT_TESTING_H_

#include <string>

#include "tensord/platform/status.h"

namespace tensord {

// "127.0.0.1:port" for a free port, on which only a server that asks for it by number can listen.
// It is held until the process exits, so that tests that run side by side never share one, and a
// client whose server has died dials no stranger. Thread-safe.
absl::StatusOr<std::string> ReserveLoopbackAddress();

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TESTING_PORT_TESTING_H_
