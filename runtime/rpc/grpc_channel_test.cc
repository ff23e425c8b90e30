// Tests GrpcChannel and GrpcService against each other.
#include "tensord/runtime/rpc/grpc_channel.h"

#include <future>
#include <optional>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/protobuf/graph.pb.h"
#include "tensord/protobuf/worker.pb.h"
#include "tensord/runtime/rpc/grpc_service_testing.h"
#include "tensord/runtime/rpc/port_testing.h"

namespace tensord {
namespace {

using Message = tensorflow::RecvTensorRequest;
using Reply = absl::StatusOr<Message>;

class GrpcChannelTest : public testing::Test {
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
    service_.emplace(address_, [this](GrpcService& service) {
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
    });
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
  const GrpcChannel channel_{address_, std::make_shared<OutgoingCalls>()};
  std::promise<void> waiting_;
  std::promise<void> cancelled_;
  std::optional<ScopedService> service_;
};

TEST_F(GrpcChannelTest, CarriesMessagesBeyondTheUsualLimitOfFourMiB) {
  Serve();
  for (const std::string& text : {std::string(), std::string(5 << 20, 'a')}) {
    ASSERT_OK_AND_ASSIGN(const Message reply, Start("Echo", {}, text).get());
    EXPECT_TRUE(reply.rendezvous_key() == text);
  }
}

TEST_F(GrpcChannelTest, ALongErrorKeepsItsCodeAndPayload) {
  Serve();
  for (const char letter : {'a', '%', '\n'}) {
    const absl::Status status = Start("Fail", {}, std::string(1 << 20, letter)).get().status();
    EXPECT_ERROR(status, kAborted, std::string(1000, letter) + " ... [truncated]");
    EXPECT_EQ(status, AsPossiblyRestarted(Aborted(status.message())));
  }
}

TEST_F(GrpcChannelTest, RefusesUnknownMethodsAndOtherMessages) {
  Serve();
  EXPECT_ERROR(Start("Absent").get(), kUnimplemented, "");
  tensorflow::AttrValue other;  // Its bytes are where a Message has UTF-8.
  other.set_s("\xff");
  EXPECT_ERROR(Await<Reply>([&](DoneWith<Message> done) {
                 channel_.Call("/test/Echo", {}, other, std::move(done));
               }),
               kInvalidArgument, "RecvTensorRequest");
}

TEST_F(GrpcChannelTest, AnAbsentServerIsUnavailableUnlessTheCallWaitsForIt) {
  CallOptions patient;
  patient.wait_for_task = true;
  std::future<Reply> reply = Start("Echo", patient);
  EXPECT_ERROR(Start("Echo").get(), kUnavailable, "(calling " + address_ + ")");
  Serve();
  EXPECT_OK(reply.get());
}

TEST_F(GrpcChannelTest, ACancelledCallGivesTheReasonAndCancelsItsHandler) {
  const CallOptions options;
  std::future<Reply> reply = StartAndAwaitHandler(options);
  options.cancellation.Cancel(Aborted("enough"));
  EXPECT_EQ(reply.get().status(), Aborted("enough"));
  cancelled_.get_future().wait();
  EXPECT_EQ(Start("Echo", options).get().status(), Aborted("enough"));
}

TEST_F(GrpcChannelTest, ACallThatItsServerDropsIsUnavailable) {
  std::future<Reply> reply = StartAndAwaitHandler();
  service_.reset();
  EXPECT_ERROR(reply.get(), kUnavailable, address_);
}

TEST_F(GrpcChannelTest, ATimeoutEndsTheCall) {
  Serve();
  CallOptions options;
  options.timeout = absl::Milliseconds(20);
  EXPECT_ERROR(Start("Wait", options).get(), kDeadlineExceeded, "");
}

TEST_F(GrpcChannelTest, ShutdownEndsCallsAndRefusesMore) {
  std::future<Reply> reply = StartAndAwaitHandler();
  channel_.calls().Shutdown();
  ASSERT_EQ(reply.wait_for(std::chrono::seconds(0)), std::future_status::ready);
  EXPECT_ERROR(reply.get(), kUnavailable, "shutting down");
  EXPECT_ERROR(Start("Echo").get(), kUnavailable, "shutting down");
}

}  // namespace
}  // namespace tensord
