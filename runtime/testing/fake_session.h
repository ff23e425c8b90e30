#ifndef TENSORD_RUNTIME_TESTING_FAKE_SESSION_H_
#define TENSORD_RUNTIME_TESTING_FAKE_SESSION_H_

#include <memory>

#include "tensord/runtime/master/client_graph.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {

// A fixture: a master's session of ClientGraphText on a FakeCluster, for testing its parts. The
// graph also has back = -y on the local task, and forth = -back on the ps.
class FakeSessionTest : public testing::Test {
 protected:
  FakeSessionTest();
  ~FakeSessionTest() override;

  absl::StatusOr<std::shared_ptr<const ClientGraph>> Build(GraphSpec spec);
  // From now on both tasks count as tensord.
  void TakeTasksForTensord();

  MasterOptions options_;
  StepSequences sequences_;
  FakeCluster cluster_;
  decltype(FakeWorker::on)& ps_ = cluster_.ps->on;
  const std::shared_ptr<SessionCore> session_ =
      std::make_shared<SessionCore>(cluster_.env, options_, sequences_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_TESTING_FAKE_SESSION_H_
