#ifndef TENSORD_RUNTIME_RPC_SERVER_FLAGS_H_
#define TENSORD_RUNTIME_RPC_SERVER_FLAGS_H_

#include <string>

#include "tensord/runtime/rpc/grpc_server_lib.h"

namespace tensord {

// The task that the command line describes, once Abseil has parsed it. An error names the flag.
absl::StatusOr<GrpcServer::Options> ServerOptionsFromFlags();

// Describes each flag that this reads, with its default.
std::string ServerFlagsHelp();

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_SERVER_FLAGS_H_
