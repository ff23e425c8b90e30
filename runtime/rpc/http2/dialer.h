#ifndef TENSORD_RUNTIME_RPC_HTTP2_DIALER_H_
#define TENSORD_RUNTIME_RPC_HTTP2_DIALER_H_

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "tensord/platform/thread_pool.h"
#include "tensord/runtime/rpc/http2/client.h"

namespace tensord {

struct Http2Env {
  Poller& poller;
  ThreadPool& pool;
  Timer& timer;
};

// Keeps an Http2Client for one address, connecting in the background. Thread-safe.
class Http2Dialer : public std::enable_shared_from_this<Http2Dialer> {
 public:
  // Cancelling `lost` fails the calls and hangs up, as destruction does. `env` must last until one
  // of the two.
  Http2Dialer(Http2Env env, std::string address, const Cancellation& lost);
  ~Http2Dialer();

  // As Http2Client::Call. If there is no connection, one is made for later calls.
  bool Call(std::string_view method, const CallOptions& options, const grpc::ByteBuffer& request,
            RawDone& done);

 private:
  void DialNowAndThen();
  void Adopt(absl::StatusOr<Socket> socket);

  const Http2Env env_;
  const std::string address_;
  const Cancellation closing_;
  const Cancellation::Subscription on_loss_;
  Mutex mu_;
  std::shared_ptr<Http2Client> client_ ABSL_GUARDED_BY(mu_);
  std::chrono::steady_clock::time_point next_dial_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_HTTP2_DIALER_H_
