#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_HEARTBEAT_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_HEARTBEAT_H_

#include <memory>
#include <utility>

#include "tensord/platform/mutex.h"
#include "tensord/runtime/core/peer_health.h"
#include "tensord/runtime/rpc/transport/grpc_channel.h"

namespace tensord {

// Notices that the worker behind a channel has frozen or been cut off, neither of which closes a
// connection. It uses calls, because a stock server hangs up on frequent pings. Thread-safe.
class GrpcHeartbeat : public std::enable_shared_from_this<GrpcHeartbeat> {
 public:
  explicit GrpcHeartbeat(GrpcChannel channel) : channel_(std::move(channel)) {}

  // Call this kHeartbeatsPerTimeout times in each `timeout`. It asks for a sign of life if the
  // channel is in use or the task `is_awaited` in another way. Once that many beats have passed
  // without one it drops the connection, whose calls then fail with UNAVAILABLE.
  void Beat(absl::Duration timeout, bool is_awaited = false);

  // Learns from the outcome of a GetStatus call.
  void Note(const absl::Status& outcome);

  PeerHealth health() const;

 private:
  const GrpcChannel channel_;
  mutable Mutex mu_;
  int unanswered_ ABSL_GUARDED_BY(mu_) = 0;
  PeerHealth health_ ABSL_GUARDED_BY(mu_) = {channel_.address()};
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_HEARTBEAT_H_
