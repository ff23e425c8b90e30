#include "tensord/runtime/rpc/transport/grpc_heartbeat.h"

#include <future>
#include <string>
#include <thread>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/protobuf/worker.pb.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/rpc/testing/grpc_service_testing.h"
#include "tensord/runtime/rpc/testing/port_testing.h"

namespace tensord {
namespace {

using State = PeerHealth::State;

constexpr absl::Duration kTimeout = absl::Hours(1);
constexpr char kGetStatus[] = "/tensorflow.WorkerService/GetStatus";
constexpr char kFallback[] = "/tensorflow.WorkerService/TensordHeartbeat";

class GrpcHeartbeatTest : public testing::Test {
 protected:
  ~GrpcHeartbeatTest() override { channel_.calls().Shutdown(); }

  // These methods never answer.
  ScopedService Serve(std::initializer_list<const char*> silent) const {
    const auto add_methods = [&](GrpcService& methods) {
      for (const char* path : silent) {
        methods.AddRaw(path, [](const CallOptions& options, auto& /*bytes*/, auto done) {
          EndWhenCancelled(options, std::move(done));
        });
      }
    };
    return {address_, add_methods};
  }
  std::future<absl::Status> Call(const std::string& method) const {
    std::promise<absl::Status> promise;
    std::future<absl::Status> outcome = promise.get_future();
    channel_.CallRaw(method, {}, tensorflow::GetStatusRequest(),
                     [promise = std::move(promise)](const auto& reply) mutable {
                       promise.set_value(reply.status());
                     });
    return outcome;
  }

  const std::string address_ = ReserveLoopbackAddress().value();
  const GrpcChannel channel_{address_, std::make_shared<OutgoingCalls>()};
  const std::shared_ptr<GrpcHeartbeat> heartbeat_ = std::make_shared<GrpcHeartbeat>(channel_);
};

TEST_F(GrpcHeartbeatTest, AsksNothingOfATaskThatNoOneWaitsFor) {
  for (int i = 0; i < 2 * kHeartbeatsPerTimeout; ++i) heartbeat_->Beat(kTimeout);
  EXPECT_FALSE(channel_.in_use());
  EXPECT_EQ(heartbeat_->health().state, State::kUnknown);
}

TEST_F(GrpcHeartbeatTest, SilenceFailsTheCallsAndTheNextOneConnectsAfresh) {
  const ScopedService service = Serve({"/test/Wait", kGetStatus, kFallback});
  const auto first_connection = channel_.connection()->channel;
  std::future<absl::Status> waiting = Call("/test/Wait");
  for (int i = 0; i < kHeartbeatsPerTimeout; ++i) heartbeat_->Beat(kTimeout);
  EXPECT_EQ(heartbeat_->health().state, State::kSilent);
  heartbeat_->Beat(kTimeout);
  EXPECT_ERROR(waiting.get(), kUnavailable, address_ + " has not answered for 1h");
  EXPECT_EQ(heartbeat_->health().state, State::kUnreachable);
  EXPECT_NE(channel_.connection()->channel, first_connection);
  EXPECT_ERROR(Call("/test/Absent").get(), kUnimplemented, "");
}

TEST_F(GrpcHeartbeatTest, ATaskThatIsTooBusyForGetStatusIsAlive) {
  const ScopedService service = Serve({"/test/Wait", kGetStatus});
  const auto connection = channel_.connection();
  for (int i = 0; i < kHeartbeatsPerTimeout; ++i) {
    const absl::Time before = heartbeat_->health().last_answer;
    heartbeat_->Beat(kTimeout);
    heartbeat_->Beat(kTimeout);
    while (heartbeat_->health().last_answer == before) std::this_thread::yield();
  }
  EXPECT_FALSE(connection->lost.cancelled());
}

}  // namespace
}  // namespace tensord
