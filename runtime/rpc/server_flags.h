#ifndef TENSORD_RUNTIME_RPC_SERVER_FLAGS_H_
#define TENSORD_RUNTIME_RPC_SERVER_FLAGS_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/runtime/rpc/grpc_server_lib.h"

namespace tensord {

// Whether --cluster_spec, --job_name or --task_id was given, once Abseil has parsed `arguments`.
bool HasClusterFlags(absl::Span<const std::string_view> arguments);

// The task that the command line describes, once Abseil has parsed it. An error names the flag.
// A `tf_config` that names a task takes the place of those three flags.
absl::StatusOr<GrpcServer::Options> ServerOptionsFromFlags(std::string_view tf_config = "");

// Sets platform/task_limits.h and the allowed paths, for the whole process. Call it once Abseil has
// parsed the flags, and before a server starts. An error names the flag.
absl::Status ApplyLimitFlags();

// Describes each of the server's own flags, with its default.
std::string ServerFlagsHelp();

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_SERVER_FLAGS_H_
