// What becomes of a custom op's state when its ps restarts.
#include <csignal>
#include <memory>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/runtime/rpc/grpc_session.h"
#include "tensord/runtime/rpc/testing/port_testing.h"
#include "tensord/runtime/rpc/testing/process_testing.h"

namespace tensord {
namespace {

class CustomStateTest : public testing::Test {
 protected:
  std::unique_ptr<ChildProcess> Start(const std::string& job) const {
    return ChildProcess::Start({SERVER_PATH, "--cluster_spec=" + spec_, "--job_name=" + job,
                                "--task_id=0", "--state_dir=" + testing::TempDir() + "/state"})
        .value();
  }

  void RestartPs() {
    ps_->Stop(SIGTERM);
    ps_ = Start("ps");
  }

  // Waits for the worker to listen.
  std::unique_ptr<GrpcSession> SessionOf(const std::string& op) const {
    const tensorflow::GraphDef graph = ParseGraph("count = " + op + "() @/job:ps");
    auto session = GrpcSession::Create("grpc://" + address_, graph);
    while (absl::IsUnavailable(session.status()) && !worker_->ExitStatus()) {
      absl::SleepFor(absl::Milliseconds(20));
      session = GrpcSession::Create("grpc://" + address_, graph);
    }
    return std::move(session).value();
  }

  static absl::StatusOr<int32_t> Count(GrpcSession& session) {
    ASSIGN_OR_RETURN(const GrpcSession::Outputs outputs, session.Run({{}, {"count"}}));
    return outputs.tensors.front().scalar<int32_t>();
  }

 private:
  const std::string address_ = ReserveLoopbackAddress().value();
  const std::string spec_ = "ps|" + ReserveLoopbackAddress().value() + ",worker|" + address_;
  std::unique_ptr<ChildProcess> ps_ = Start("ps");
  const std::unique_ptr<ChildProcess> worker_ = Start("worker");
};

TEST_F(CustomStateTest, AKeptTensorGoesOnAndOtherStateEndsItsSession) {
  const auto kept = SessionOf("KeptCount");
  const auto own = SessionOf("OwnCount");
  EXPECT_EQ(Count(*kept).value(), 1);
  EXPECT_EQ(Count(*own).value(), 1);
  RestartPs();
  EXPECT_EQ(Count(*kept).value(), 2);
  EXPECT_EQ(Count(*own).status().code(), absl::StatusCode::kAborted);
  RestartPs();
  EXPECT_EQ(Count(*kept).value(), 3);
}

}  // namespace
}  // namespace tensord
