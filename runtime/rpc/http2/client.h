#ifndef TENSORD_RUNTIME_RPC_HTTP2_CLIENT_H_
#define TENSORD_RUNTIME_RPC_HTTP2_CLIENT_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"
#include "tensord/runtime/rpc/http2/connection.h"

namespace tensord {

// Makes unary gRPC calls on one connection. Thread-safe.
class Http2Client : public Http2Connection {
 public:
  struct Observer {
    // Called once: with OK when the server has shown that it speaks HTTP/2, or else with why not.
    Done on_ready;
    // The server has ignored the heartbeats. The connection then closes with that error.
    Done on_silence;
    // The server has left its state to a successor, and is about to refuse the calls.
    std::function<void()> on_referral;
  };

  // `stream` is connected to `address`. Call Start next.
  Http2Client(Network& network, std::unique_ptr<Stream> stream, std::string address,
              Observer observer = {});

  // False if the connection takes no more calls. Nothing is sent then, and `done` is left alone.
  bool Call(std::string_view method, const CallOptions& options, const grpc::ByteBuffer& request,
            RawDone& done);

 private:
  class UnaryCall;

  void OnSettings() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) { ReportReady(absl::OkStatus()); }
  void OnReferred() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    if (on_referral_) Later(on_referral_);
  }
  void OnClosed(const absl::Status& why) override;
  void ReportReady(const absl::Status& outcome) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  bool IsPeerAwaited() override;
  void Ping() override;
  void OnPeerSilent() override;

  Timer& timer_;
  const std::string address_;
  const std::string_view scheme_;
  Done on_ready_ ABSL_GUARDED_BY(mu_);
  Done on_silence_;
  const std::function<void()> on_referral_;
  bool is_pinging_ ABSL_GUARDED_BY(mu_) = false;
};

// The error of a task that has frozen or been cut off.
absl::Status NotAnswering(std::string_view address, absl::Duration peer_timeout);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_HTTP2_CLIENT_H_
