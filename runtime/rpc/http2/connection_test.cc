// Tests Http2Client and Http2Server against each other and against bare sockets. The interop
// tests pair each with gRPC's own library.
#include <atomic>
#include <future>
#include <limits>
#include <thread>

#include "gtest/gtest.h"
#include "tensord/platform/batch.h"
#include "tensord/platform/socket_testing.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/rpc/http2/client.h"
#include "tensord/runtime/rpc/http2/server.h"
#include "tensord/runtime/testing/network_testing.h"

namespace tensord {
namespace {

using namespace std::string_literals;
using Call = std::shared_ptr<Http2ServerCall>;

enum FrameType : char { kData = 0, kHeaders = 1, kReset = 3, kSettings = 4, kGoAway = 7 };
constexpr char kEagerPath[] = "/tensorflow.eager.EagerService/StreamingEnqueue";
constexpr char kEndStream = 1;
constexpr char kEndHeaders = 4;

// On stream 1, but for the types that concern the connection.
std::string Frame(FrameType type, char flags, const std::string& payload) {
  const std::string head = {static_cast<char>(payload.size() >> 16),
                            static_cast<char>(payload.size() >> 8),
                            static_cast<char>(payload.size()),
                            type,
                            flags,
                            0,
                            0,
                            0,
                            type <= kReset};
  return head + payload;
}

// As HPACK writes a short one.
std::string Header(const std::string& name, const std::string& value) {
  return "\0"s + static_cast<char>(name.size()) + name + static_cast<char>(value.size()) + value;
}

const std::string kAuthority = Header(":authority", "task");
const std::string kGrpcType = Header("content-type", "application/grpc");

// What a client sends to begin a call, by default of the path "/".
std::string Opening(const std::string& headers = "\x84" + kGrpcType) {
  return "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + Frame(kSettings, 0, "") +
         Frame(kHeaders, kEndHeaders, "\x83\x86" + kAuthority + headers);
}

// The headers of a call on a later stream.
std::string NextCall(int stream) {
  std::string frame = Frame(kHeaders, kEndHeaders, "\x83\x84\x86" + kAuthority + kGrpcType);
  frame[7] = static_cast<char>(stream >> 8);
  frame[8] = static_cast<char>(stream);
  return frame;
}

// A busy client takes hours to use up its ids.
class SkippingClient final : public Http2Client {
 public:
  using Http2Client::Http2Client;

  void SkipTo(int32_t id) {
    const Lock lock(*this);
    SetNextStreamId(id);
  }
};

class Http2Test : public testing::Test {
 protected:
  ~Http2Test() override { closing_.Cancel(Cancelled("The test is over")); }

  // "/keep", "/" and kEagerPath are left to the test. Anything else is echoed.
  void Handle(const Call& call) {
    if (call->path() == "/keep" || call->path() == "/" || call->path() == kEagerPath) {
      return kept_.set_value(call);
    }
    call->Read([call](const absl::StatusOr<Http2ServerCall::Request>& request) {
      const grpc::ByteBuffer bytes = request.value_or(std::nullopt).value_or(grpc::ByteBuffer());
      call->Finish(grpc::Status::OK, &bytes);
    });
  }

  // The promise would otherwise keep the call, which the server waits for.
  Call TakeKept() {
    Call call = kept_.get_future().get();
    kept_ = {};
    return call;
  }

  Socket Connect(bool is_stranger = false) {
    SocketPair ends = SocketPair::Connect();
    server_.Accept(
        std::make_unique<Stream>(std::move(ends.far)), [this](const Call& call) { Handle(call); },
        is_stranger ? std::make_shared<Strangers>(1)->Enter() : nullptr);
    return std::move(ends.near);
  }

  void OpenClient(Socket socket) {
    client_ = std::make_shared<SkippingClient>(
        client_network_, std::make_unique<Stream>(std::move(socket)), "host:1");
    client_->Start(closing_);
  }

  // Gives the reply's place in the order of arrival.
  std::future<absl::StatusOr<int>> Start(std::string_view method, size_t size = 0) {
    std::promise<absl::StatusOr<int>> promise;
    auto place = promise.get_future();
    RawDone done = [this, promise = std::move(promise)](const auto& reply) mutable {
      promise.set_value(reply.ok() ? absl::StatusOr<int>(num_replies_++) : reply.status());
    };
    const grpc::Slice bytes(std::string(size, 'a'));
    if (!client_->Call(method, {}, {&bytes, 1}, done)) done(FailedPrecondition("Refused"));
    return place;
  }

  // The outcome of a call that the server answers with these frames.
  absl::Status OutcomeOf(const std::string& frames) {
    SocketPair ends = SocketPair::Connect();
    OpenClient(std::move(ends.near));
    auto reply = Start("/any");
    AwaitSent();
    SendAll(ends.far, Frame(kSettings, 0, "") + frames);
    return reply.get().status();
  }

  void AwaitSent() {
    while (!client_->is_flushed()) std::this_thread::yield();
  }

  static absl::StatusOr<Http2ServerCall::Request> Read(const Call& call) {
    using Result = absl::StatusOr<Http2ServerCall::Request>;
    return Await<Result>([&](auto done) { call->Read(std::move(done)); });
  }

  TestNetwork network_;
  TestNetwork client_network_;
  const Cancellation closing_;
  std::atomic<int> num_replies_ = 0;
  std::shared_ptr<SkippingClient> client_;
  std::promise<Call> kept_;
  Http2Server server_{network_};
};

TEST_F(Http2Test, ASmallCallOvertakesALargeOne) {
  OpenClient(Connect());
  ASSERT_OK(Start("/echo").get());
  std::future<absl::StatusOr<int>> large;
  std::future<absl::StatusOr<int>> small;
  {
    const BatchScope together;
    large = Start("/echo", 64 << 20);
    small = Start("/echo");
  }
  EXPECT_LT(small.get().value(), large.get().value());
}

TEST_F(Http2Test, AClientOutOfIdsEndsItsCallsRefusesMoreAndCloses) {
  OpenClient(Connect());
  client_->SkipTo(std::numeric_limits<int32_t>::max() - 2);
  std::future<absl::StatusOr<int>> kept = Start("/keep");
  const Call call = TakeKept();
  EXPECT_OK(Start("/echo").get());
  EXPECT_ERROR(Start("/echo").get(), kFailedPrecondition, "Refused");
  const grpc::Slice bytes("reply");
  const grpc::ByteBuffer reply(&bytes, 1);
  call->Finish(grpc::Status::OK, &reply);
  EXPECT_OK(kept.get());
  // The poller keeps it for as long as it is open.
  const std::weak_ptr<Http2Client> spent = std::exchange(client_, nullptr);
  while (!spent.expired()) std::this_thread::yield();
}

TEST_F(Http2Test, ASilentCallerIsHungUpOnOnlyDuringACall) {
  const Socket idle = Connect();
  SendAll(idle, Opening().substr(0, 33));
  const Socket frozen = Connect();
  SendAll(frozen, Opening());
  const Call call = TakeKept();
  for (int beat = 0; beat <= kHeartbeatsPerTimeout; ++beat) network_.Beat();
  EXPECT_FALSE(call->options().cancellation.cancelled());
  network_.Beat();
  while (call->options().caller->is_open) std::this_thread::yield();
  EXPECT_TRUE(call->options().cancellation.cancelled());
  EXPECT_ERROR(Read(call), kCancelled, "");

  SendAll(idle, Opening().substr(33));
  EXPECT_TRUE(TakeKept()->options().caller->is_open);
}

TEST_F(Http2Test, ASilentEagerCallerKeepsItsConnectionAndAStreamThatAwaitsARequest) {
  const Socket socket = Connect();
  SendAll(socket, Opening(Header(":path", kEagerPath) + kGrpcType));
  const Call call = TakeKept();
  std::promise<void> requested;
  call->Read([&](const auto& /*request*/) { requested.set_value(); });
  for (int beat = 0; beat < 3 * kHeartbeatsPerTimeout; ++beat) network_.Beat();
  EXPECT_FALSE(call->options().cancellation.cancelled());

  SendAll(socket, Frame(kData, 0, "\0\0\0\0\0"s));
  requested.get_future().wait();
  for (int beat = 0; beat < 3 * kHeartbeatsPerTimeout; ++beat) network_.Beat();
  while (!call->options().cancellation.cancelled()) std::this_thread::yield();
  SendAll(socket, NextCall(3));
  EXPECT_EQ(TakeKept()->path(), "/");
}

TEST_F(Http2Test, TheDeadlineOfAFrozenCallerCancelsItsCall) {
  const Socket socket = Connect();
  SendAll(socket, Opening("\x84" + kGrpcType + Header("grpc-timeout", "20m")));
  const Call call = TakeKept();
  while (!call->options().cancellation.cancelled()) std::this_thread::yield();
  EXPECT_ERROR(call->options().cancellation.status(), kCancelled, "deadline");
}

TEST_F(Http2Test, AClientsTimeoutReachesTheServer) {
  client_network_.timer().Stop();
  OpenClient(Connect());
  CallOptions options;
  options.timeout = absl::Milliseconds(20);
  const auto reply = Await<absl::Status>([&](const auto& end) {
    RawDone done = [end](const auto& response) { end(response.status()); };
    EXPECT_TRUE(client_->Call("/keep", options, {}, done));
  });
  EXPECT_ERROR(reply, kDeadlineExceeded, "");
  TakeKept();
}

TEST_F(Http2Test, ResetsAndErrorPagesGetTheCodesOfTheSpecification) {
  const auto reset = [](char code) { return Frame(kReset, 0, "\0\0\0"s + code); };
  EXPECT_ERROR(OutcomeOf(reset(0)), kInternal, "no status");
  EXPECT_ERROR(OutcomeOf(reset(1)), kInternal, "PROTOCOL_ERROR");
  EXPECT_ERROR(OutcomeOf(reset(7)), kUnavailable, "REFUSED_STREAM");
  EXPECT_ERROR(OutcomeOf(reset(8)), kCancelled, "CANCEL");
  EXPECT_ERROR(OutcomeOf(reset(11)), kResourceExhausted, "bandwidth");
  EXPECT_ERROR(OutcomeOf(reset(12)), kPermissionDenied, "secure");
  EXPECT_ERROR(OutcomeOf(Frame(kHeaders, kEndHeaders, Header(":status", "403")) +
                         Frame(kData, kEndStream, "<html>Forbidden</html>")),
               kPermissionDenied, "403");
}

TEST_F(Http2Test, ACallerThatAnswersPingsMayWait) {
  OpenClient(Connect());
  auto reply = Start("/keep");
  const Call call = TakeKept();
  for (int beat = 0; beat < 3 * kHeartbeatsPerTimeout; ++beat) {
    network_.Beat();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  call->Finish({grpc::StatusCode::NOT_FOUND, "at last"});
  EXPECT_ERROR(reply.get(), kNotFound, "at last");
}

TEST_F(Http2Test, AStreamIsReadInOrderWhateverItsFrames) {
  const Socket socket = Connect();
  constexpr char kPadded = 8;
  SendAll(socket, Opening() + Frame(kData, 0, "\0\0\0\0\1a\0\0\0"s) +
                      Frame(kData, kPadded, "\2\0\2b\0\0"s) + Frame(kData, kEndStream, "c\0"s));
  const Call call = TakeKept();
  EXPECT_EQ(Read(call).value().value_or(grpc::ByteBuffer()).Length(), 1);
  EXPECT_EQ(Read(call).value().value_or(grpc::ByteBuffer()).Length(), 2);
  EXPECT_ERROR(Read(call), kInternal, "in the middle of a message");
  EXPECT_FALSE(Read(call).value().has_value());
}

TEST_F(Http2Test, ACallerCannotRunFarAheadOfItsReader) {
  const Socket socket = Connect();
  SendAll(socket, Opening());
  const Call call = TakeKept();
  const std::string frame = Frame(kData, 0, "\0\0\0\x30\0"s + std::string(0x3000, 'a'));
  std::thread sender([&] {
    for (int i = 0; i < 1000; ++i) SendAll(socket, frame);  // It ignores its window of 8 MiB.
  });
  while (!call->options().cancellation.cancelled()) std::this_thread::yield();
  EXPECT_ERROR(Read(call), kCancelled, "");
  socket.Break();
  sender.join();
}

TEST_F(Http2Test, AStrangersLargeMessageWaitsUntilItIsAdmitted) {
  OpenClient(Connect(/*is_stranger=*/true));
  for (int i = 0; i < 100; ++i) ASSERT_OK(Start("/echo", 3000).get());  // Far beyond one window.
  for (const size_t size : {5000, 1 << 20}) {
    OpenClient(Connect(/*is_stranger=*/true));
    auto reply = Start("/keep", size);
    const Call call = TakeKept();
    std::promise<size_t> received;
    call->Read([&](const auto& request) { received.set_value(request.value().value().Length()); });
    std::future<size_t> length = received.get_future();
    EXPECT_EQ(length.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
    call->AdmitCaller();
    EXPECT_EQ(length.get(), size);
    EXPECT_FALSE(Read(call).value().has_value());
    call->Finish({grpc::StatusCode::NOT_FOUND, ""});
    EXPECT_ERROR(reply.get(), kNotFound, "");
  }
}

TEST_F(Http2Test, AStrangerThatResetsCallAfterCallIsHungUpOn) {
  SocketPair ends = SocketPair::Connect();
  server_.Accept(
      std::make_unique<Stream>(std::move(ends.far)), [](const Call& /*call*/) {},
      std::make_shared<Strangers>(1)->Enter());
  std::string flood = Opening();
  for (int stream = 3; stream < 2100; stream += 2) {
    std::string reset = Frame(kReset, 0, "\0\0\0\10"s);
    reset.replace(7, 2, NextCall(stream), 7, 2);
    flood += NextCall(stream) + reset;
  }
  SendAll(ends.near, flood);
  ReceiveAll(ends.near);
  EXPECT_FALSE(ends.near.Peek().ok());
}

TEST_F(Http2Test, AStrangerThatAsksWithoutReadingIsHungUpOn) {
  SocketPair ends = SocketPair::Connect();
  server_.Accept(
      std::make_unique<Stream>(std::move(ends.far)), [](const Call& /*call*/) {},
      std::make_shared<Strangers>(1)->Enter());
  std::string flood = Opening();
  for (int stream = 3; stream < 60'000; stream += 2) flood += NextCall(stream);
  SendAll(ends.near, flood);
  ReceiveAll(ends.near);
  EXPECT_FALSE(ends.near.Peek().ok());
}

TEST_F(Http2Test, ARequestThatBreaksTheRulesOfHttpIsHungUpOn) {
  const Socket socket = Connect();
  SendAll(socket, Opening("\x84" + kGrpcType + Header("Upper-Case", "x")));
  ReceiveAll(socket);
  EXPECT_EQ(kept_.get_future().wait_for(std::chrono::seconds(0)), std::future_status::timeout);
}

TEST_F(Http2Test, AServerThatIgnoresTheHeartbeatLosesItsCalls) {
  SocketPair ends = SocketPair::Connect();
  OpenClient(std::move(ends.near));
  auto reply = Start("/any");
  while (client_->liveness()) client_network_.Beat();
  EXPECT_ERROR(reply.get(), kUnavailable, "host:1 has not answered for 1h");
}

TEST_F(Http2Test, AServerThatAnswersTheHeartbeatMayTakeItsTime) {
  OpenClient(Connect());
  auto reply = Start("/keep");
  const Call call = TakeKept();
  for (int beat = 0; beat < 3 * kHeartbeatsPerTimeout; ++beat) {
    client_network_.Beat();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  call->Finish({grpc::StatusCode::NOT_FOUND, " at last "});
  EXPECT_ERROR(reply.get(), kNotFound, " at last ");
}

TEST_F(Http2Test, OtherProtocolsAreHungUpOn) {
  const Socket socket = Connect();
  SendAll(socket, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
  EXPECT_LT(ReceiveAll(socket).size(), 100);
}

TEST_F(Http2Test, AServerThatGoesAwayEndsTheCallsItTookAndGetsNoMore) {
  SocketPair ends = SocketPair::Connect();
  OpenClient(std::move(ends.near));
  auto taken = Start("/first");
  auto dropped = Start("/second");
  AwaitSent();
  SendAll(ends.far, Frame(kSettings, 0, "") + Frame(kGoAway, 0, "\0\0\0\1\0\0\0\0"s));
  EXPECT_TRUE(IsRefusedStream(dropped.get().status()));
  EXPECT_ERROR(Start("/third").get(), kFailedPrecondition, "Refused");
  SendAll(ends.far, Frame(kHeaders, kEndHeaders | kEndStream, "\x8e"));  // Only ":status: 500".
  EXPECT_ERROR(taken.get(), kUnknown, "not gRPC's. Its HTTP status is 500");
  EXPECT_NE(ReceiveAll(ends.far).find("PRI"), std::string::npos);  // The client has hung up.
}

TEST_F(Http2Test, AReplyThatIsNotReadKeepsTheServerFromBeingFlushed) {
  const Socket socket = Connect();
  SendAll(socket, Opening());
  const grpc::Slice slice(std::string(1 << 20, 'a'));
  const grpc::ByteBuffer bytes(&slice, 1);
  TakeKept()->Finish(grpc::Status::OK, &bytes);
  EXPECT_FALSE(network_.is_flushed());
  socket.Break();
  while (!network_.is_flushed()) std::this_thread::yield();
}

}  // namespace
}  // namespace tensord
