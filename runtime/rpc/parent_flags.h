// The flags with which a Python program makes a task its own.
#ifndef TENSORD_RUNTIME_RPC_PARENT_FLAGS_H_
#define TENSORD_RUNTIME_RPC_PARENT_FLAGS_H_

#include <vector>

#include "absl/flags/commandlineflag.h"
#include "tensord/platform/status.h"
#include "tensord/runtime/rpc/stop_signals.h"

namespace tensord {

// It may start threads, so call it after BlockStopSignals. An error names the flag.
absl::Status ConnectToParent();

StopSender StopSenderFromFlags();

std::vector<const absl::CommandLineFlag*> ParentFlags();

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_PARENT_FLAGS_H_
