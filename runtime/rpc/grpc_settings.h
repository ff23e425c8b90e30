#ifndef TENSORD_RUNTIME_RPC_GRPC_SETTINGS_H_
#define TENSORD_RUNTIME_RPC_GRPC_SETTINGS_H_

#include <limits>

#include "grpc/impl/channel_arg_names.h"

namespace tensord {

struct GrpcSetting {
  const char* name;
  int value;
};

// For both ends of every connection.
inline constexpr GrpcSetting kGrpcSettings[] = {
    {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, std::numeric_limits<int>::max()},
    {GRPC_ARG_MAX_SEND_MESSAGE_LENGTH, std::numeric_limits<int>::max()},
    // Leaves out filters for features that we do not use, which every message would pass.
    {GRPC_ARG_MINIMAL_STACK, 1},
    {GRPC_ARG_ENABLE_CHANNELZ, 0},
    // Lets a link's next pieces travel while one is being copied.
    {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20},
    {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20},
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_GRPC_SETTINGS_H_
