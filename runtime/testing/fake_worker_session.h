#ifndef TENSORD_RUNTIME_TESTING_FAKE_WORKER_SESSION_H_
#define TENSORD_RUNTIME_TESTING_FAKE_WORKER_SESSION_H_

#include <memory>
#include <string>

#include "tensord/runtime/core/devices.h"
#include "tensord/runtime/testing/fake_cluster.h"
#include "tensord/runtime/worker/graph_run.h"

namespace tensord {

// A fixture: a worker's session on the local task of a FakeCluster, for testing its parts.
class FakeWorkerSessionTest : public testing::Test {
 protected:
  // Step 5 of a new graph that passes `in` on to `fetch_`.
  std::shared_ptr<GraphRun> NewRun(const Edge& in, const tensorflow::RunGraphRequest& first = {}) {
    GraphMgr& graphs = session_->graphs();
    const std::string handle = session_
                                   ->RegisterGraph(FromText<tensorflow::RegisterGraphRequest>(
                                       "graph_def {" + RelayGraph(in, fetch_) + "}"))
                                   .value();
    tensorflow::RunGraphRequest request = first;
    request.set_step_id(5);
    return std::make_shared<GraphRun>(runs_.Enter(), session_, graphs.Find(handle).value(), request,
                                      nullptr);
  }
  void TearDown() override { runs_.CloseAndWait(); }

  RendezvousMgr steps_;
  RpcLog log_;
  InFlight runs_;
  FakeCluster cluster_;
  const std::shared_ptr<WorkerSession> session_ = std::make_shared<WorkerSession>(
      cluster_.env, steps_, log_, std::make_shared<Mailboxes>(),
      WorkerSession::Options{"handle", cluster_.workers, NewCpuDevices(kLocalTask, 1), {}});
  const Edge feed_{kLocalTask + kCpu, 1, kLocalTask + kCpu, "feed"};
  const Edge fetch_{kLocalTask + kCpu, 1, kLocalTask + kCpu, "fetch"};
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_TESTING_FAKE_WORKER_SESSION_H_
