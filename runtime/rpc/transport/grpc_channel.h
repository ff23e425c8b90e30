#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_CHANNEL_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_CHANNEL_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "tensord/runtime/core/peer_health.h"
#include "tensord/runtime/rpc/transport/subchannel.h"

namespace tensord {

// A task's calls to one address. Copies are the same channel. Thread-safe.
class GrpcChannel {
 public:
  // Gets the error that a peer or the network gave a call, and passes on the one to report. With OK
  // the call is made once more.
  using Examiner = std::function<void(std::string_view method, const Cancellation& cancellation,
                                      absl::Status error, Done done)>;

  // The dialer's network must last until `calls` have been shut down.
  GrpcChannel(std::shared_ptr<Dialer> dialer, std::shared_ptr<OutgoingCalls> calls);

  // Another channel to the same place, with a connection of its own.
  GrpcChannel Sibling() const;
  // Call these before the first call. `referred` is as in Http2Client::Observer.
  void ExamineErrorsWith(Examiner examiner) const;
  void OnReferral(std::function<void()> referred) const;

  Dialer& dialer() const;
  const std::string& address() const { return dialer().address(); }
  OutgoingCalls& calls() const;
  // The one that a call would take now. Once it is dropped, a new one takes its place.
  std::shared_ptr<Subchannel> subchannel() const;

  // From the heartbeats of its connection and of `link`, if any, or else from the latest failure.
  PeerHealth Health(const Connection* link) const;
  // For a failure that the channel has not seen itself.
  void ReportUnreachable(const absl::Status& why) const;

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
