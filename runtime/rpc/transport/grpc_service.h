#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SERVICE_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SERVICE_H_

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/support/server_callback.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/core/message_wrappers.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"

namespace tensord {

// A table of methods, for gRPC's callback API and for PlainTextCalls. They get bytes, so that
// tensors need not be copied and no generated stubs need be compiled. `path` is a literal, like
// "/package.Service/Method".
class GrpcService {
 public:
  using Stream = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;
  using RawHandler =
      std::function<void(const CallOptions&, const grpc::ByteBuffer&, DoneWith<grpc::ByteBuffer>)>;

  // A stream that answers each request before it reads the next, and ends at the first error.
  class Dialogue {
   public:
    virtual ~Dialogue() = default;
    virtual void Answer(const CallOptions& options, const grpc::ByteBuffer& request,
                        DoneWith<grpc::ByteBuffer> done) = 0;
    // The stream's status, if it lasts until its last request.
    virtual absl::Status End() = 0;
  };
  using DialogueMaker = std::function<std::unique_ptr<Dialogue>()>;

  // One of the two is set.
  struct Method {
    RawHandler unary;
    DialogueMaker open;
  };

  GrpcService();
  ~GrpcService();

  // Call it once all methods have been added. This object must outlive the server.
  void RegisterWith(grpc::ServerBuilder& builder);
  // The methods added from now on answer UNAUTHENTICATED to a caller with no TLS certificate.
  void RequireCertificates() { requires_certificates_ = true; }

  void AddRaw(const char* path, RawHandler handler);
  void AddDialogue(const char* path, DialogueMaker open);
  void AddStream(const char* path, std::function<Stream*(grpc::CallbackServerContext*)> open);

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
      Response response_proto;
      ProtoMessageView<Request> request{request_proto};
      BorrowedProtoMessage<Response> response{response_proto};
    };
    AddRaw(path, [&target, method](const CallOptions& options, const grpc::ByteBuffer& bytes,
                                   DoneWith<grpc::ByteBuffer> done) {
      auto messages = std::make_shared<Messages>();
      const absl::Status parsed = Parse(bytes, messages->request_proto);
      if (!parsed.ok()) return done(parsed);
      (target.*method)(options, messages->request, messages->response,
                       [messages, done = std::move(done)](const absl::Status& status) mutable {
                         done(status.ok() ? Serialize(messages->response_proto) : status);
                       });
    });
  }

  // Null for a method that was added with AddStream, or requires a certificate.
  const Method* FindForPlainText(std::string_view path) const;

  // Whether every unary call has been answered.
  bool idle() const { return num_calls_ == 0; }

 private:
  class Methods;

  Methods& ServiceOf(std::string_view path);

  // By name, since reflection lists one name for each grpc::Service.
  std::map<std::string_view, std::unique_ptr<Methods>> services_;
  absl::flat_hash_map<std::string_view, Method> plain_text_methods_;
  bool requires_certificates_ = false;
  std::atomic<int> num_calls_ = 0;  // Orders nothing.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SERVICE_H_
