#include "tensord/runtime/master/create_worker_sessions.h"

#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_session.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

class WorkerSessionsTest : public FakeSessionTest {
 protected:
  tf::CreateWorkerSessionRequest RequestUnder(const std::string& config) {
    session_->config = FromText<tf::ConfigProto>(config);
    Later<> created;
    CreateWorkerSessions(*session_, {}, created.callback());
    EXPECT_OK(created.get());
    return ps_.CreateWorkerSession.requests().back();
  }
};

TEST_F(WorkerSessionsTest, NamesTheTaskAndItsMaster) {
  const auto request = RequestUnder("");
  EXPECT_EQ(request.server_def().job_name(), "ps");
  EXPECT_EQ(request.master_task(), kLocalTask);
  EXPECT_EQ(request.master_incarnation(), FakeWorker::kIncarnation);
  EXPECT_EQ(request.cluster_device_attributes_size(), 0);
  for (const char* config : {"share_cluster_devices_in_session: true",
                             "experimental { share_cluster_devices_in_session: true }"}) {
    EXPECT_EQ(RequestUnder(config).cluster_device_attributes_size(), 2);
  }
}

TEST_F(WorkerSessionsTest, IsolatesOnRequestOrUnderPropagationUnlessToldToShare) {
  const std::string share =
      " experimental { share_session_state_in_clusterspec_propagation: true }";
  EXPECT_FALSE(RequestUnder("").isolate_session_state());
  for (const char* config : {"isolate_session_state: true", "cluster_def { job { name: 'ps' } }"}) {
    EXPECT_TRUE(RequestUnder(config).isolate_session_state());
    EXPECT_FALSE(RequestUnder(config + share).isolate_session_state());
  }
}

TEST_F(WorkerSessionsTest, DeletingHasADeadlineAndOnlyLogsFailures) {
  ps_.DeleteWorkerSession.Does([](const CallOptions& options, const auto& /*request*/, auto done) {
    EXPECT_EQ(options.timeout, absl::Seconds(10));
    done(Unavailable("down"));
  });
  Later<> deleted;
  DeleteWorkerSessions(*session_, deleted.callback());
  EXPECT_OK(deleted.get());
  EXPECT_EQ(ps_.DeleteWorkerSession.requests().at(0).session_handle(), "handle");
}

}  // namespace
}  // namespace tensord
