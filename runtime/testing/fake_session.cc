#include "tensord/runtime/testing/fake_session.h"

#include <utility>
#include <vector>

#include "tensord/runtime/core/devices.h"

namespace tensord {

FakeSessionTest::FakeSessionTest() {
  session_->handle = "handle";
  session_->workers = cluster_.workers;
  LaterOr<std::vector<ClusterTask>> tasks;
  FindDevices({cluster_.workers}, cluster_.timer, tasks.callback());
  session_->tasks = tasks.get().value();
  SessionGraph::Options options{&cluster_.ops, &cluster_.pool, {}};
  for (const ClusterTask& task : session_->tasks) {
    options.devices.push_back(DeviceFrom(task.devices.front()));
  }
  auto graph = FromText<tensorflow::GraphDef>(ClientGraphText() + R"(
      node { name: "back" op: "Neg" input: "y" device: "/job:local"
             attr { key: "T" value { type: DT_FLOAT } } }
      node { name: "forth" op: "Neg" input: "back" device: "/job:ps"
             attr { key: "T" value { type: DT_FLOAT } } })");
  session_->graph = SessionGraph::Create(std::move(graph), {}, std::move(options)).value();
}

FakeSessionTest::~FakeSessionTest() {
  session_->closing.Cancel(Cancelled("The test is over"));
  session_->work.CloseAndWait();
}

absl::StatusOr<std::shared_ptr<const ClientGraph>> FakeSessionTest::Build(GraphSpec spec) {
  LaterOr<std::shared_ptr<const ClientGraph>> graph;
  ClientGraph::Build(session_, session_->work.Enter(), std::move(spec), graph.callback());
  return graph.get();
}

void FakeSessionTest::TakeTasksForTensord() {
  for (ClusterTask& task : session_->tasks) task.is_tensord = true;
}

}  // namespace tensord
