// Tests GrpcChannel and GrpcService against each other, in plain text and under TLS.
#include "tensord/runtime/rpc/transport/grpc_channel.h"

#include <atomic>
#include <future>
#include <optional>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/protobuf/graph.pb.h"
#include "tensord/protobuf/worker.pb.h"
#include "tensord/runtime/rpc/testing/grpc_service_testing.h"
#include "tensord/runtime/rpc/testing/port_testing.h"
#include "tensord/runtime/testing/network_testing.h"
#include "tensord/runtime/testing/tls_testing.h"

namespace tensord {
namespace {

using Message = tensorflow::RecvTensorRequest;
using Reply = absl::StatusOr<Message>;

// The parameter is whether TLS is used.
class GrpcChannelTest : public testing::TestWithParam<bool> {
 protected:
  ~GrpcChannelTest() override { channel_.calls().Shutdown(); }

  void Echo(const CallOptions& /*options*/, Message request, DoneWith<Message> done) {
    done(std::move(request));
  }
  void Fail(const CallOptions& /*options*/, Message request, DoneWith<Message> done) {
    const std::string message = std::move(*request.mutable_rendezvous_key());
    done(AsPossiblyRestarted(Aborted(message)));
  }

  void Serve() {
    const auto add_methods = [this](GrpcService& service) {
      service.Add("/test/Echo", *this, &GrpcChannelTest::Echo);
      service.Add("/test/Fail", *this, &GrpcChannelTest::Fail);
      service.AddRaw("/test/Wait", [this](const CallOptions& options, const auto& /*request*/,
                                          DoneWith<grpc::ByteBuffer> done) {
        EndWhenCancelled(options, [this, done = std::move(done)](auto why) mutable {
          cancelled_.set_value();
          done(std::move(why));
        });
        waiting_.set_value();
      });
      service.AddRaw("/test/Hold", [this](const CallOptions& options, const auto& /*request*/,
                                          DoneWith<grpc::ByteBuffer> done) {
        EndWhenCancelled(options, std::move(done));
        ++num_held_;
      });
      service.AddRaw("/test/Throw",
                     [](const auto& /*options*/, const auto& /*bytes*/, auto /*done*/) {
                       throw std::runtime_error("a handler's fault");
                     });
      service.AddRaw("/test/Block", [this](const auto& /*options*/, const auto& bytes, auto done) {
        waiting_.set_value();
        cancelled_.get_future().wait();
        done(bytes);
      });
    };
    service_.emplace(address_, add_methods, tls_);
  }

  std::future<Reply> Start(const std::string& method, const CallOptions& options = {},
                           const std::string& text = "") {
    Message request;
    request.set_rendezvous_key(text);
    std::promise<Reply> promise;
    std::future<Reply> reply = promise.get_future();
    channel_.Call<Message>("/test/" + method, options, request,
                           [promise = std::move(promise)](Reply outcome) mutable {
                             promise.set_value(std::move(outcome));
                           });
    return reply;
  }

  std::future<Reply> StartAndAwaitHandler(const CallOptions& options = {}) {
    Serve();
    std::future<Reply> reply = Start("Wait", options);
    waiting_.get_future().wait();
    return reply;
  }

  const std::string address_ = ReserveLoopbackAddress().value();
  const std::string name_ = "localhost" + address_.substr(address_.find(':'));
  const std::shared_ptr<TlsContext> tls_ =
      GetParam() ? TlsContext::Create(WriteSelfSignedIdentity("channel")).value() : nullptr;
  TestNetwork network_{tls_};
  const GrpcChannel channel_{std::make_shared<Dialer>(network_, name_),
                             std::make_shared<OutgoingCalls>()};
  std::atomic<int> num_held_ = 0;
  std::promise<void> waiting_;
  std::promise<void> cancelled_;
  std::optional<ScopedService> service_;
};

TEST_P(GrpcChannelTest, CarriesMessagesBeyondTheUsualLimitOfFourMiB) {
  Serve();
  for (const std::string& text : {std::string(), std::string(5 << 20, 'a')}) {
    ASSERT_OK_AND_ASSIGN(const Message reply, Start("Echo", {}, text).get());
    EXPECT_TRUE(reply.rendezvous_key() == text);
  }
}

TEST_P(GrpcChannelTest, KeepsManyCallsOfAllSizesApart) {
  Serve();
  std::mt19937 random(1);
  std::vector<std::pair<std::string, std::future<Reply>>> calls;
  for (int i = 0; i < 400; ++i) {
    const size_t size = i % 100 == 0 ? 9 << 20 : random() % (2 << random() % 18);
    std::string text = absl::StrCat(i, std::string(size, static_cast<char>('a' + i % 26)), i);
    std::future<Reply> reply = Start("Echo", {}, text);
    calls.emplace_back(std::move(text), std::move(reply));
  }
  for (auto& [text, reply] : calls) {
    ASSERT_OK_AND_ASSIGN(const Message echo, reply.get());
    EXPECT_TRUE(echo.rendezvous_key() == text);
  }
}

TEST_P(GrpcChannelTest, ASlowHandlerHoldsUpNoOtherCall) {
  Serve();
  std::future<Reply> slow = Start("Block");
  waiting_.get_future().wait();
  EXPECT_OK(Start("Echo").get());
  cancelled_.set_value();
  EXPECT_OK(slow.get());
}

TEST_P(GrpcChannelTest, CancellingThousandsOfCallsHarmsNoOther) {
  constexpr int kCount = 2500;
  const CallOptions bystander_options;
  std::future<Reply> bystander = StartAndAwaitHandler(bystander_options);
  const CallOptions options;
  std::vector<std::future<Reply>> replies(kCount);
  for (int i = 0; i < kCount; ++i) {
    replies[i] = Start("Hold", options);
  }
  while (num_held_ < kCount) std::this_thread::yield();
  options.cancellation.Cancel(Aborted("enough"));
  for (std::future<Reply>& reply : replies) EXPECT_EQ(reply.get().status(), Aborted("enough"));
  EXPECT_OK(Start("Echo").get());
  bystander_options.cancellation.Cancel(Aborted("still there"));
  EXPECT_EQ(bystander.get().status(), Aborted("still there"));
}

TEST_P(GrpcChannelTest, ACallThatItsServerDropsIsUnavailableAndTheNextFindsItAgain) {
  std::future<Reply> reply = StartAndAwaitHandler();
  service_.reset();
  EXPECT_ERROR(reply.get(), kUnavailable, name_);
  Serve();
  CallOptions patient;
  patient.wait_for_task = true;
  // The first may still take the connection that is closing.
  while (absl::IsUnavailable(Start("Echo", patient).get().status())) continue;
  EXPECT_OK(Start("Echo").get());
}

TEST_P(GrpcChannelTest, DroppingTheConnectionGivesTheReasonAndCancelsTheHandler) {
  std::future<Reply> reply = StartAndAwaitHandler();
  channel_.subchannel()->Drop(Unavailable("frozen"));
  EXPECT_EQ(reply.get().status(), Unavailable("frozen"));
  cancelled_.get_future().wait();
  EXPECT_OK(Start("Echo").get());
}

TEST_P(GrpcChannelTest, ALongErrorKeepsItsCodeAndPayload) {
  Serve();
  for (const char letter : {'a', '%', '\n'}) {
    const absl::Status status = Start("Fail", {}, std::string(1 << 20, letter)).get().status();
    EXPECT_ERROR(status, kAborted, std::string(1000, letter) + " ... [truncated]");
    EXPECT_EQ(status, AsPossiblyRestarted(Aborted(status.message())));
  }
}

TEST_P(GrpcChannelTest, RefusesUnknownMethodsAndOtherMessages) {
  Serve();
  EXPECT_ERROR(Start("Absent").get(), kUnimplemented, "");
  tensorflow::AttrValue other;  // Its bytes are where a Message has UTF-8.
  other.set_s("\xff");
  EXPECT_ERROR(Await<Reply>([&](DoneWith<Message> done) {
                 channel_.Call("/test/Echo", {}, other, std::move(done));
               }),
               kInvalidArgument, "RecvTensorRequest");
}

TEST_P(GrpcChannelTest, AnAbsentServerIsUnavailableUnlessTheCallWaitsForIt) {
  CallOptions patient;
  patient.wait_for_task = true;
  std::future<Reply> reply = Start("Echo", patient);
  EXPECT_ERROR(Start("Echo").get(), kUnavailable, "(calling " + name_ + ")");
  Serve();
  EXPECT_OK(reply.get());
}

TEST_P(GrpcChannelTest, ACancelledCallGivesTheReasonAndCancelsItsHandler) {
  const CallOptions options;
  std::future<Reply> reply = StartAndAwaitHandler(options);
  options.cancellation.Cancel(Aborted("enough"));
  EXPECT_EQ(reply.get().status(), Aborted("enough"));
  cancelled_.get_future().wait();
  EXPECT_EQ(Start("Echo", options).get().status(), Aborted("enough"));
}

TEST_P(GrpcChannelTest, ATimeoutEndsTheCall) {
  Serve();
  CallOptions options;
  options.timeout = absl::Milliseconds(20);
  EXPECT_ERROR(Start("Wait", options).get(), kDeadlineExceeded, "");
}

TEST_P(GrpcChannelTest, ShutdownEndsCallsAndRefusesMore) {
  std::future<Reply> reply = StartAndAwaitHandler();
  channel_.calls().Shutdown();
  ASSERT_EQ(reply.wait_for(std::chrono::seconds(0)), std::future_status::ready);
  EXPECT_ERROR(reply.get(), kUnavailable, "shutting down");
  EXPECT_ERROR(Start("Echo").get(), kUnavailable, "shutting down");
}

TEST_P(GrpcChannelTest, AHandlerThatThrowsFailsOnlyItsCall) {
  Serve();
  EXPECT_ERROR(Start("Throw").get(), kInternal, "dropped unfinished");
  EXPECT_OK(Start("Echo").get());
}

TEST_P(GrpcChannelTest, HealthFollowsTheTask) {
  using State = PeerHealth::State;
  EXPECT_EQ(channel_.Health(nullptr).state, State::kUnknown);
  EXPECT_ERROR(Start("Echo").get(), kUnavailable, "");
  EXPECT_EQ(channel_.Health(nullptr).state, State::kUnreachable);
  Serve();
  EXPECT_OK(Start("Echo").get());
  EXPECT_EQ(channel_.Health(nullptr).state, State::kAnswering);
}

INSTANTIATE_TEST_SUITE_P(PlainAndTls, GrpcChannelTest, testing::Bool());

TEST(FrozenTaskTest, ItIsSilentAndThenUnreachable) {
  const Socket port = Socket::Listen("127.0.0.1:0").value();
  TestNetwork network;
  const GrpcChannel channel(
      std::make_shared<Dialer>(network, absl::StrCat("127.0.0.1:", port.port())),
      std::make_shared<OutgoingCalls>());
  std::promise<absl::Status> outcome;
  channel.CallRaw("/test/Echo", {}, Message(),
                  [&](const auto& reply) { outcome.set_value(reply.status()); });
  for (const auto state : {PeerHealth::State::kSilent, PeerHealth::State::kUnreachable}) {
    while (channel.Health(nullptr).state != state) network.Beat();
  }
  EXPECT_ERROR(outcome.get_future().get(), kUnavailable, "has not answered for 1h");
  channel.calls().Shutdown();
}

}  // namespace
}  // namespace tensord
