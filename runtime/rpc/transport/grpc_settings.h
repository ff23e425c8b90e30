#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SETTINGS_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SETTINGS_H_

#include <limits>
#include <vector>

#include "absl/time/time.h"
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

// Makes a server hang up on a TLS caller that ignores a ping for `timeout`, which cancels its
// calls; Http2Server::Beat does so in plain text. A caller with no call under way is not pinged, so
// it may sit in a debugger for as long as it likes.
inline std::vector<GrpcSetting> KeepaliveSettings(absl::Duration timeout) {
  if (timeout == absl::InfiniteDuration()) return {};
  const int millis = static_cast<int>(absl::ToInt64Milliseconds(timeout));
  return {
      {GRPC_ARG_KEEPALIVE_TIME_MS, millis / 3},
      {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, millis},
      // gRPC has no macro for this one, but 1.83 heeds it and not the one above.
      {"grpc.http2.ping_timeout_ms", millis},
      // A step that waits sends no data.
      {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
  };
}

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SETTINGS_H_
