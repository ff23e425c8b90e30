#ifndef TENSORD_RUNTIME_RPC_OPS_TESTING_H_
#define TENSORD_RUNTIME_RPC_OPS_TESTING_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Adds two ops that stock lacks, each with an input and an output of the type `T`:
//
//   Error {message: string}   fails with INTERNAL and that message.
//   Delay {micros: int}       passes its input on that much later, unless the step is cancelled.
absl::Status RegisterFaultOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_OPS_TESTING_H_
