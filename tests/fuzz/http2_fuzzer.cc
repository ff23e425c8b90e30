// The input is all that a peer sends on a connection: first to a client that has made some calls,
// and then to a server that echoes its messages.
#include <memory>
#include <utility>

#include "absl/log/check.h"
#include "tensord/runtime/rpc/http2/client.h"
#include "tensord/runtime/rpc/http2/server_call.h"
#include "tensord/runtime/testing/network_testing.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {
namespace {

void Echo(const std::shared_ptr<Http2ServerCall>& call) {
  call->Read([call](const absl::StatusOr<Http2ServerCall::Request>& request) {
    const Http2ServerCall::Request bytes = request.value_or(std::nullopt);
    if (!bytes) return call->Finish(ToGrpc(request.status()));
    call->Write(*bytes, [call](const absl::Status& /*outcome*/) { Echo(call); });
  });
}

Network& SharedNetwork() {
  static TestNetwork network;
  return network;
}

// Its caller is a stranger until its third call.
class EchoServer final : public Http2Connection {
 public:
  explicit EchoServer(std::unique_ptr<Stream> stream)
      : Http2Connection(Role::kServer, SharedNetwork(), std::move(stream),
                        std::make_shared<Strangers>(1)->Enter()) {}

  int num_calls() const { return num_calls_; }

 private:
  std::shared_ptr<Http2Stream> Accept() override {
    return std::make_shared<Http2ServerCall>(self(), caller_, handler_, SharedNetwork().timer(),
                                             nullptr);
  }
  bool IsPeerAwaited() override { return false; }
  void OnPeerSilent() override {}

  int num_calls_ = 0;
  Http2Caller caller_;
  const Http2ServerCall::Handler handler_ = [this](const std::shared_ptr<Http2ServerCall>& call) {
    if (++num_calls_ == 3) call->AdmitCaller();
    Echo(call);
  };
};

void Feed(Connection& connection, const MemoryStream& stream) {
  while (stream.has_input() && connection.liveness()) connection.OnReady({/*is_readable=*/true});
  connection.Close(Unavailable("The input is over"));
}

// Gives what the server sent, unless it got no call.
absl::StatusOr<std::string> RunServer(std::string_view input) {
  auto owned = std::make_unique<MemoryStream>(std::string(input), 1 + input.size() / 5);
  const MemoryStream& stream = *owned;
  const auto server = std::make_shared<EchoServer>(std::move(owned));
  Feed(*server, stream);
  if (server->num_calls() == 0) return InvalidArgument("No call");
  return stream.output();
}

// Gives what the client sent, and counts the calls that succeeded.
std::string RunClient(std::string_view input, int& num_answered) {
  auto owned = std::make_unique<MemoryStream>(std::string(input), 1 + input.size() / 5);
  const MemoryStream& stream = *owned;
  const auto client = std::make_shared<Http2Client>(SharedNetwork(), std::move(owned), "host:1");
  int num_waiting = 0;
  for (const size_t size : {5000, 0, 3, 300}) {
    const grpc::Slice bytes(std::string(size, 'a'));
    const CallOptions options;
    RawDone count = [&](const auto& reply) {
      --num_waiting;
      num_answered += reply.ok() ? 1 : 0;
    };
    ++num_waiting;
    CHECK(client->Call("/test/Echo", options, {&bytes, 1}, count));
    if (size == 3) options.cancellation.Cancel(Cancelled("enough"));
  }
  const std::string calls = stream.output();
  Feed(*client, stream);
  CHECK(num_waiting == 0);
  return calls;
}

}  // namespace

absl::Status ParseFuzzInput(std::string_view input) {
  int num_answered = 0;
  RunClient(input, num_answered);
  const absl::Status served = RunServer(input).status();
  return num_answered > 0 ? absl::OkStatus() : served;
}

std::vector<std::string> FuzzSeeds() {
  int num_answered = 0;
  const std::string calls = RunClient("", num_answered);
  return {calls, RunServer(calls).value()};
}

}  // namespace tensord
