#include "tensord/runtime/session_mgr.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/collective/mailboxes.h"
#include "tensord/runtime/core/devices.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

class SessionMgrTest : public testing::Test {
 protected:
  absl::Status Create(std::string_view request) {
    return sessions_.Create(FromText<tensorflow::CreateWorkerSessionRequest>(request));
  }
  absl::StatusOr<std::shared_ptr<WorkerSession>> Find(const std::string& handle) {
    return sessions_.Find(handle, /*create_worker_session_called=*/true);
  }
  const Device& DeviceOf(const std::string& handle) { return Find(handle).value()->devices()[0]; }

  FakeCluster cluster_;
  RendezvousMgr steps_;
  RpcLog log_;
  SessionMgr sessions_{cluster_.workers, NewCpuDevices(kLocalTask, 1), [this](auto options) {
                         return std::make_shared<WorkerSession>(cluster_.env, steps_, log_,
                                                                std::make_shared<Mailboxes>(),
                                                                std::move(options));
                       }};
};

TEST_F(SessionMgrTest, AnUnknownHandleFallsBackOnlyForAMasterThatCreatesNoSession) {
  EXPECT_ERROR(Create(""), kInvalidArgument, "Session must be non-empty.");
  EXPECT_ERROR(Find("absent"), kAborted, "Session handle is not found: absent");
  sessions_.Delete("");
  EXPECT_EQ(sessions_.Find("absent", false).value(), Find("").value());
}

TEST_F(SessionMgrTest, StateIsSharedUnlessIsolated) {
  ASSERT_OK(Create("session_handle: 'shared'"));
  ASSERT_OK(Create("session_handle: 'isolated' isolate_session_state: true"));
  EXPECT_EQ(DeviceOf("shared").resources, DeviceOf("").resources);
  EXPECT_NE(DeviceOf("isolated").resources, DeviceOf("").resources);
}

TEST_F(SessionMgrTest, OnlyAServerDefWithAClusterRenamesTheTask) {
  ASSERT_OK(Create("session_handle: 'same' server_def { job_name: 'boss' }"));
  ASSERT_OK(Create(R"(session_handle: 'renamed' server_def {
      job_name: 'boss' task_index: 3
      cluster { job { name: 'boss' tasks { key: 3 value: 'local:1' } } } })"));
  EXPECT_EQ(DeviceOf("same").name, kLocalTask + kCpu);
  EXPECT_EQ(DeviceOf("renamed").name, TaskName("boss", 3) + kCpu);
  EXPECT_EQ(DeviceOf("renamed").incarnation, DeviceOf("same").incarnation);
}

TEST_F(SessionMgrTest, ARestartedMasterLosesItsSessionsAndTheirSteps) {
  ASSERT_OK(Create("session_handle: 'old' master_task: 'm' master_incarnation: 1"));
  ASSERT_OK(Create("session_handle: 'bystander' master_task: 'n' master_incarnation: 1"));
  const RemoteRendezvous step(Find("old").value()->network(), 5);
  ASSERT_OK(Create("session_handle: 'new' master_task: 'm' master_incarnation: 2"));
  EXPECT_ERROR(Find("old"), kAborted, "");
  EXPECT_ERROR(step.cancellation().status(), kAborted, "master restarted");
  EXPECT_OK(Find("bystander"));
  EXPECT_OK(Find("new"));
}

}  // namespace
}  // namespace tensord
