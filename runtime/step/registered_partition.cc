#include "tensord/runtime/step/registered_partition.h"

#include <utility>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {
namespace {

// What a partition receives from `task` in every step. If that task starts the step, it can offer
// these in RunGraph, and so send them without being asked. A receive with no control input is in
// no loop, and runs as soon as its step begins.
std::vector<EdgeId> EdgesAlwaysReceivedFrom(std::string_view task,
                                            const tensorflow::GraphDef& partition) {
  std::vector<EdgeId> edges;
  for (const tensorflow::NodeDef& node : partition.node()) {
    if (!IsRecv(node) || !node.input().empty() || IsClientTerminated(node)) continue;
    const Edge edge = EdgeOf(node);
    if (TaskOfDevice(edge.send_device()) == task) edges.push_back(edge.id());
  }
  return edges;
}

}  // namespace

void RegisteredPartition::Register(std::shared_ptr<const ClusterTask> task,
                                   StepGraph::Partition partition,
                                   tensorflow::RegisterGraphRequest request, const Options& options,
                                   const Cancellation& cancellation,
                                   DoneWith<std::shared_ptr<const RegisteredPartition>> done) {
  request.set_create_worker_session_called(!request.session_handle().empty());
  auto result = std::make_shared<RegisteredPartition>();
  tensorflow::RunGraphRequest& run = result->run_fields;
  run.set_session_handle(request.session_handle());
  run.set_create_worker_session_called(request.create_worker_session_called());
  run.set_store_errors_in_response_body(true);
  run.set_is_partial(options.is_partial);
  // Both shortcuts need a step that is one call, with an id that no other step has. To a worker, a
  // collective graph key means that ids recur.
  if (task->is_tensord && !options.is_partial && request.collective_graph_key() == 0) {
    run.set_tensord_may_clean_up(true);
    if (task->name != options.caller_task) {
      const std::vector<EdgeId> edges =
          EdgesAlwaysReceivedFrom(options.caller_task, partition.graph);
      run.mutable_tensord_offered_edges()->Assign(edges.begin(), edges.end());
    }
  }
  WorkerInterface& worker = *task->worker;
  result->task = std::move(task);
  result->work = options.work;
  result->feeds = std::move(partition.feeds);
  result->fetches = std::move(partition.fetches);
  *request.mutable_graph_def() = std::move(partition.graph);
  worker.RegisterGraph(
      CallOptions(cancellation), std::move(request),
      [result = std::move(result), done = std::move(done)](const auto& response) mutable {
        if (!response.ok()) return done(result->task->Attribute(response.status()));
        result->run_fields.set_graph_handle(response->graph_handle());
        done(std::move(result));
      });
}

RegisteredPartition::~RegisteredPartition() {
  if (run_fields.graph_handle().empty()) return;
  const InFlight::Ticket ticket = work != nullptr ? work->Enter() : nullptr;
  if (work != nullptr && !ticket) return;
  tensorflow::DeregisterGraphRequest request;
  request.set_session_handle(run_fields.session_handle());
  request.set_create_worker_session_called(run_fields.create_worker_session_called());
  request.set_graph_handle(run_fields.graph_handle());
  CallOptions options;
  options.timeout = kCleanupTimeout;
  task->worker->DeregisterGraph(
      options, std::move(request), [ticket, name = task->name](const auto& response) {
        // ABORTED means that the graph has gone already, with its session or its task.
        LOG_IF_EVERY_N_SEC(INFO, !response.ok() && !absl::IsAborted(response.status()), 10)
            << "DeregisterGraph failed on " << absl::CEscape(name) << ": "
            << absl::CEscape(response.status().ToString());
      });
}

}  // namespace tensord
