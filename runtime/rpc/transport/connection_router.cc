#include "tensord/runtime/rpc/transport/connection_router.h"

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "tensord/runtime/rpc/admission/loopback.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"
#include "tensord/runtime/rpc/http2/server_call.h"

namespace tensord {
namespace {

// A link has no way to carry a refusal, and its task makes plain calls meanwhile, which have.
constexpr absl::Duration kMaxLinkWait = absl::Seconds(1);

bool IsHealthCheck(std::string_view path) {
  return path == "/grpc.health.v1.Health/Check" || path == "/grpc.health.v1.Health/Watch";
}

// A handler for one connection. It passes health checks on to `serve`, and other calls once
// `admission` has admitted the caller. Until then each call asks anew, since a client keeps its
// connection after a refusal. `admission` and `serve` must outlive the calls.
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

Http2ServerCall::Handler OnlyForClients(Http2ServerCall::Handler serve) {
  return [serve = std::move(serve)](const std::shared_ptr<Http2ServerCall>& call) {
    if (absl::StartsWith(call->path(), "/tensorflow.MasterService/") ||
        absl::StartsWith(call->path(), "/grpc.")) {
      return serve(call);
    }
    call->Finish(
        {grpc::StatusCode::UNAUTHENTICATED,
         "This task requires TLS of its peers. Only a session's client may use plain text."});
  };
}

}  // namespace

void ConnectionRouter::operator()(Listener::Accepted accepted) const {
  std::unique_ptr<Stream>& stream = accepted.stream;
  const bool is_link = accepted.first_byte == kLinkGreeting.front();
  if (!accepted.stranger) {
    return is_link ? links.Accept(std::move(stream)) : server.Accept(std::move(stream), handler);
  }
  const bool is_open = plain_text == PlainText::kEverything;
  if (!is_open &&
      (plain_text == PlainText::kNothing || is_link || !IsFromThisHost(stream->socket()))) {
    return LogRefusal(stream->socket(), "it is in plain text, and this task requires TLS");
  }
  const std::optional<Caller> caller = Caller::Of(stream->socket());
  if (!caller) return;
  if (!is_link) {
    return server.Accept(
        std::move(stream),
        GuardedCalls(admission, *caller, is_open ? handler : OnlyForClients(handler)),
        std::move(accepted.stranger));
  }
  admission.Check(
      *caller, kMaxLinkWait,
      [&hub = links, accepted = std::move(accepted)](const absl::Status& verdict) mutable {
        if (verdict.ok()) hub.Accept(std::move(accepted.stream));
      });
}

}  // namespace tensord
