#ifndef TENSORD_RUNTIME_RPC_LINKED_OPS_H_
#define TENSORD_RUNTIME_RPC_LINKED_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The built-in ops and the custom ops that this program links, or the error of the first bad custom
// op. The registry lasts as long as the process. Thread-safe, but not for use before main.
absl::StatusOr<const OpRegistry*> LinkedOps();

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_LINKED_OPS_H_
