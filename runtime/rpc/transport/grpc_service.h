#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SERVICE_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SERVICE_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"
#include "tensord/runtime/rpc/http2/server_call.h"

namespace tensord {

// A task's table of methods. They get bytes, so that tensors need not be copied. `path` is a
// literal, like "/package.Service/Method". Add them all before the first call.
class GrpcService {
 public:
  using RawHandler =
      std::function<void(const CallOptions&, const grpc::ByteBuffer&, DoneWith<grpc::ByteBuffer>)>;

  // The handler reads, writes and finishes the call itself.
  void AddStreaming(const char* path, Http2ServerCall::Handler handler);
  void AddRaw(const char* path, RawHandler handler);

  // As AddRaw, for a handler that takes a Request in place of its bytes.
  template <typename Request, typename Handler>
  void AddParsed(const char* path, Handler handler) {
    AddRaw(path, [handler](const CallOptions& options, const grpc::ByteBuffer& bytes,
                           DoneWith<grpc::ByteBuffer> done) {
      Request request;
      if (const absl::Status status = Parse(bytes, request); !status.ok()) return done(status);
      handler(options, std::move(request), std::move(done));
    });
  }

  // Serves a TENSORD_METHOD of `target`, which must outlive the server.
  template <typename Target, typename Request, typename Response>
  void Add(const char* path, Target& target,
           void (Target::*method)(const CallOptions&, Request, DoneWith<Response>)) {
    AddParsed<Request>(path, [&target, method](const CallOptions& options, Request request,
                                               DoneWith<grpc::ByteBuffer> done) {
      (target.*method)(options, std::move(request),
                       [done = std::move(done)](const absl::StatusOr<Response>& response) mutable {
                         done(response.ok() ? Serialize(*response) : response.status());
                       });
    });
  }

  // An unknown method gives UNIMPLEMENTED. This object must outlive the call.
  void Serve(const std::shared_ptr<Http2ServerCall>& call);

  // Whether every unary call has been answered.
  bool idle() const { return num_calls_ == 0; }

  // For a task that leaves its state to a successor. A call that is held gets no answer, so that
  // its caller can be referred on. At first those are the calls that end with LeftForSuccessor.
  enum class Holding { kNothing, kRefusedCalls, kAllUnaryCalls };
  void Hold(Holding holding) { holding_ = holding; }
  bool Holds(const absl::Status& outcome) const;
  // The calls of this method may be held while they wait, since the successor can take them over.
  void LetWaitForSuccessor(const char* path) { may_wait_.insert(path); }
  // Whether every unary call has been answered, is held, or could be.
  bool is_settled() const { return num_unsettled_ == 0; }

 private:
  void ServeUnary(const std::shared_ptr<Http2ServerCall>& call, const RawHandler& handler);

  absl::flat_hash_map<std::string_view, Http2ServerCall::Handler> methods_;
  absl::flat_hash_set<std::string_view> may_wait_;
  std::atomic<int> num_calls_ = 0;
  // A call counts itself before it reads `holding_`, so none begins unseen after a Hold.
  std::atomic<int> num_unsettled_ = 0;
  std::atomic<Holding> holding_ = Holding::kNothing;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_GRPC_SERVICE_H_
