#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SERVICE_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SERVICE_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/core/message_wrappers.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"
#include "tensord/runtime/rpc/coding/grpc_tensor_coding.h"
#include "tensord/runtime/rpc/http2/server_call.h"

namespace tensord {

// A task's table of methods. They get bytes, so that tensors need not be copied. `path` is a
// literal, like "/package.Service/Method". Add them all before the first call.
class GrpcService {
 public:
  using RawHandler =
      std::function<void(const CallOptions&, const grpc::ByteBuffer&, DoneWith<grpc::ByteBuffer>)>;

  // Serves one bidirectional stream. It answers each request before it reads the next, and ends at
  // the first error.
  class StreamHandler {
   public:
    virtual ~StreamHandler() = default;
    virtual void Answer(const CallOptions& options, const grpc::ByteBuffer& request,
                        DoneWith<grpc::ByteBuffer> done) = 0;
    // The stream's status, if it lasts until its last request.
    virtual absl::Status End() = 0;
  };
  using StreamOpener = std::function<std::unique_ptr<StreamHandler>()>;

  void AddRaw(const char* path, RawHandler handler);
  void AddStreaming(const char* path, StreamOpener open);

  // Serves a TENSORD_METHOD of `target`, which must outlive the server.
  template <typename Target, typename Request, typename Response>
  void Add(const char* path, Target& target,
           void (Target::*method)(const CallOptions&, Request, DoneWith<Response>)) {
    AddRaw(path, [&target, method](const CallOptions& options, const grpc::ByteBuffer& bytes,
                                   DoneWith<grpc::ByteBuffer> done) {
      Request request;
      if (const absl::Status status = Parse(bytes, request); !status.ok()) return done(status);
      (target.*method)(options, std::move(request),
                       [done = std::move(done)](const absl::StatusOr<Response>& response) mutable {
                         done(response.ok() ? Serialize(*response) : response.status());
                       });
    });
  }

  // Serves RunStep or RunGraph.
  template <typename Target, typename Request, typename Response>
  void Add(const char* path, Target& target,
           void (Target::*method)(const CallOptions&, const MessageWrapper<Request>&,
                                  MutableMessageWrapper<Response>&, Done)) {
    struct Messages {
      Request request_proto;
      ProtoMessageView<Request> request{request_proto};
      InMemoryMessage<Response> response;
    };
    AddRaw(path, [&target, method](const CallOptions& options, const grpc::ByteBuffer& bytes,
                                   DoneWith<grpc::ByteBuffer> done) {
      auto messages = std::make_shared<Messages>();
      const absl::Status parsed = Parse(bytes, messages->request_proto);
      if (!parsed.ok()) return done(parsed);
      (target.*method)(options, messages->request, messages->response,
                       [messages, done = std::move(done)](const absl::Status& status) mutable {
                         done(status.ok() ? EncodeResponse(messages->response) : status);
                       });
    });
  }

  // An unknown method gives UNIMPLEMENTED. This object must outlive the call.
  void Serve(const std::shared_ptr<Http2ServerCall>& call);

  // Whether every unary call has been answered.
  bool idle() const { return num_calls_ == 0; }

 private:
  // One of the two is set.
  struct Method {
    RawHandler unary;
    StreamOpener open;
  };

  void ServeUnary(const std::shared_ptr<Http2ServerCall>& call, const RawHandler& handler);

  absl::flat_hash_map<std::string_view, Method> methods_;
  std::atomic<int> num_calls_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SERVICE_H_
