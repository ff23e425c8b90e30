#include "tensord/runtime/rpc/admission/guarded_calls.h"

#include <atomic>
#include <memory>
#include <string_view>
#include <utility>

#include "tensord/runtime/rpc/coding/grpc_coding.h"

namespace tensord {
namespace {

bool IsHealthCheck(std::string_view path) {
  return path == "/grpc.health.v1.Health/Check" || path == "/grpc.health.v1.Health/Watch";
}

}  // namespace

Http2ServerCall::Handler GuardedCalls(Admission& admission, const Caller& caller,
                                      Http2ServerCall::Handler serve) {
  return [&admission, caller, serve = std::move(serve),
          is_admitted = std::make_shared<std::atomic<bool>>(false)](
             const std::shared_ptr<Http2ServerCall>& call) {
    if (*is_admitted || IsHealthCheck(call->path())) return serve(call);
    // A caller with a deadline should learn the reason before that. A check that outlasts its call
    // must not keep the socket.
    admission.Check(caller, call->timeout() / 2,
                    [&serve, is_admitted, weak = std::weak_ptr(call)](const absl::Status& verdict) {
                      const std::shared_ptr<Http2ServerCall> held = weak.lock();
                      if (!held) return;
                      if (!verdict.ok()) return held->Finish(ToGrpc(verdict));
                      *is_admitted = true;
                      held->AdmitCaller();
                      serve(held);
                    });
  };
}

}  // namespace tensord
