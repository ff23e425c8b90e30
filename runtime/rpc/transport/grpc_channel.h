#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_CHANNEL_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_CHANNEL_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "grpcpp/security/credentials.h"
#include "tensord/platform/completion.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"
#include "tensord/runtime/rpc/http2/dialer.h"
#include "tensord/runtime/rpc/transport/resolving_channel.h"

namespace tensord {

// The calls that one server or client has under way on its channels. Thread-safe.
struct OutgoingCalls {
  // Cancels them, waits for their callbacks, and makes later ones fail.
  void Shutdown();

  // Of every channel. Replace them only before the first is made.
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  std::optional<Http2Env> http2;  // Allows UseHttp2Client. It must last until Shutdown.
  Cancellation shutdown;
  InFlight work;
};

// A connection to one address, made on first use and again after it is lost. Copies share it.
// Thread-safe.
class GrpcChannel {
 public:
  // A call holds this while it runs, and ends when it is `lost`: by Drop, or by shutting down.
  struct Connection {
    std::shared_ptr<ResolvingChannel> channel;
    std::shared_ptr<Http2Dialer> dialer;  // Null without OutgoingCalls::http2.
    Cancellation lost;
    Cancellation::Subscription on_shutdown;
  };

  // Gets the error that a peer or the network gave a call, and passes on the one to report. With OK
  // the call is made once more.
  using Examiner = std::function<void(std::string_view method, const Cancellation& cancellation,
                                      absl::Status error, Done done)>;

  GrpcChannel(std::string address, std::shared_ptr<OutgoingCalls> calls);

  // Call it before the first call.
  void ExamineErrorsWith(Examiner examiner) const;

  const std::string& address() const;
  OutgoingCalls& calls() const;
  std::shared_ptr<const Connection> connection() const;
  // Whether anyone holds the connection.
  bool in_use() const;

  // Whether calls take an Http2Client, which costs a fraction of gRPC's own. That one still serves
  // while there is no connection, since it knows how to wait for a task.
  void UseHttp2Client(bool use) const;

  // Fails the calls under way with `why`. The next resolves the address and connects afresh. With
  // `only`, it does so unless that connection has been dropped already.
  void Drop(const absl::Status& why, const Connection* only = nullptr) const;

  // `method` is like "/tensorflow.WorkerService/GetStatus". A cancelled call gives the reason. One
  // that the server refuses unread, as after its GOAWAY, is made again.
  void CallRaw(std::string method, const CallOptions& options,
               const google::protobuf::MessageLite& request, RawDone done) const;

  template <typename Response>
  void Call(std::string method, const CallOptions& options,
            const google::protobuf::MessageLite& request, DoneWith<Response> done) const {
    CallRaw(std::move(method), options, request,
            [done = std::move(done)](absl::StatusOr<grpc::ByteBuffer>&& bytes) mutable {
              Response response;
              const absl::Status status = bytes.ok() ? Parse(*bytes, response) : bytes.status();
              if (!status.ok()) return done(status);
              bytes->Clear();
              done(std::move(response));
            });
  }

 private:
  struct State;
  class UnaryCall;

  const std::shared_ptr<State> state_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_CHANNEL_H_
