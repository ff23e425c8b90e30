#include "tensord/runtime/master/client_graph.h"

#include <iterator>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "tensord/lib/executor/node_state.h"
#include "tensord/platform/random.h"
#include "tensord/runtime/core/sync_replicas_names.h"
#include "tensord/runtime/master/create_worker_sessions.h"

namespace tensord {
namespace {

void AppendCounted(std::string_view text, std::string& key) {
  absl::StrAppend(&key, text.size(), ":", text);
}

bool HasCollectives(const tensorflow::GraphDef& graph) {
  return absl::c_any_of(graph.node(), [](const tensorflow::NodeDef& node) {
    return absl::StartsWith(node.op(), "Collective");
  });
}

// Otherwise each kind of member would wait for the other at a leader of its own.
absl::Status CheckCollectivesAreOfOneKind(const std::vector<const ClusterTask*>& members) {
  for (const ClusterTask* member : members) {
    if (member->is_tensord == members.front()->is_tensord) continue;
    return Unimplemented(
        "The step has collective ops on ", members.front()->name, " and on ", member->name,
        ", but only one of them is tensord. Stock and tensord tasks "
        "cannot be members of one group, since they exchange its data differently.");
  }
  return absl::OkStatus();
}

}  // namespace

void GraphSpec::Apply(const tensorflow::RunOptions& options) {
  collective_graph_key = options.experimental().collective_graph_key();
  for (const auto& watch : options.debug_options().debug_tensor_watch_opts()) {
    *debug_options.add_debug_tensor_watch_opts() = watch;
    signature.watched_nodes.push_back(watch.node_name());
  }
}

std::string GraphSpec::CacheKey() const {
  std::string key = absl::StrCat(signature.is_partial, ",", collective_graph_key);
  for (const auto* names : {&signature.feeds, &signature.fetches, &signature.targets}) {
    key += '|';
    for (const std::string& name : *names) AppendCounted(name, key);
  }
  key += '|';
  for (const auto& [from, to] : signature.connections) {
    AppendCounted(from, key);
    AppendCounted(to, key);
  }
  key += '|';
  return key + debug_options.SerializeAsString();
}

void ClientGraph::Build(std::shared_ptr<SessionCore> session, InFlight::Ticket ticket,
                        GraphSpec spec, DoneWith<std::shared_ptr<const ClientGraph>> done) {
  ThreadPool& pool = session->env.pool;
  pool.Schedule([graph = std::make_shared<ClientGraph>(std::move(session), std::move(spec)),
                 ticket = std::move(ticket), done = std::move(done)]() mutable {
    const auto tasks = graph->BuildPartitions();
    if (!tasks.ok()) return done(tasks.status());
    graph->Register(*tasks,
                    [graph, ticket, done = std::move(done)](const absl::Status& status) mutable {
                      if (!status.ok()) return done(status);
                      done(std::move(graph));
                    });
  });
}

void ClientGraph::BuildResync(InFlight::Ticket ticket,
                              DoneWith<std::shared_ptr<const ClientGraph>> done) const {
  session_->env.pool.Schedule(
      [session = session_, ticket = std::move(ticket), done = std::move(done)]() mutable {
        const absl::StatusOr<std::string> node = session->sync_replicas.ResyncNode(*session->graph);
        if (!node.ok()) return done(node.status());
        GraphSpec spec;
        spec.signature.targets = {*node};
        Build(std::move(session), std::move(ticket), std::move(spec), std::move(done));
      });
}

ClientGraph::ClientGraph(std::shared_ptr<SessionCore> session, GraphSpec spec)
    : session_(std::move(session)), random_id_(RandomId()), spec_(std::move(spec)) {}

absl::Status ClientGraph::CheckFeed(int feed, const Tensor& value) const {
  const DataType wanted = layout_.feed_types[feed];
  if (value.dtype() == wanted) return absl::OkStatus();
  return InvalidArgument("Cannot feed ", signature().feeds[feed], ": Output 0 of type ",
                         value.dtype(), " does not match declared output type ", wanted);
}

StepTracker::Entry* ClientGraph::Track(StepId id, Done& done) const {
  const auto describe = [this, id](StepSnapshot& step) {
    step.id = id;
    step.session = session_->handle;
    step.results = signature().targets;
    absl::c_copy(signature().fetches, std::back_inserter(step.results));
    for (const auto& partition : partitions_) step.awaited_tasks.push_back(partition->task->name);
  };
  return StepTracker::Track(session_->env.master_steps, partitions_.size(), describe, done);
}

absl::StatusOr<std::vector<const ClusterTask*>> ClientGraph::BuildPartitions() {
  RETURN_IF_ERROR(session_->closing.status());
  ASSIGN_OR_RETURN(layout_, session_->graph->BuildStep(signature()));
  if (spec_.collective_graph_key == 0) spec_.collective_graph_key = layout_.collective_graph_key;
  if (const StatsPublisherFactory& new_publisher = session_->options.new_stats_publisher) {
    if (auto publisher = new_publisher(signature())) {
      profiler_ = std::make_unique<GraphProfiler>(std::move(publisher), layout_);
    }
  }

  const std::string& own_task = session_->tasks.front().name;
  absl::c_stable_partition(layout_.partitions,
                           [&](const StepGraph::Partition& part) { return part.task != own_task; });
  std::vector<const ClusterTask*> tasks;
  std::vector<const ClusterTask*> collective_members;
  for (StepGraph::Partition& part : layout_.partitions) {
    const auto task = absl::c_find_if(
        session_->tasks, [&](const ClusterTask& known) { return known.name == part.task; });
    if (task == session_->tasks.end()) return NotFound("worker ", part.task);
    tasks.push_back(&*task);
    shares_step_ids_ |= collective_graph_key() != 0 && !task->is_tensord;
    if (!session_->owns_state &&
        OwnsData(part.graph, session_->env.ops, IsolatesState(session_->config))) {
      session_->owns_state = true;
    }
    if (session_->sync_replicas.exists() && !part.graph.node().empty()) {
      ends_sync_round_ |= session_->sync_replicas.EndsRound(part.graph);
      (*part.graph.mutable_node(0)->mutable_attr())[kResyncsReplicasAttr].set_b(true);
    }
    if (HasCollectives(part.graph)) collective_members.push_back(&*task);
  }
  RETURN_IF_ERROR(CheckCollectivesAreOfOneKind(collective_members));
  return tasks;
}

void ClientGraph::Register(const std::vector<const ClusterTask*>& tasks, Done done) {
  tensorflow::RegisterGraphRequest request;
  request.set_session_handle(session_->handle);
  *request.mutable_config_proto() = session_->config;
  *request.mutable_graph_options() = session_->config.graph_options();
  *request.mutable_debug_options() = spec_.debug_options;
  if (shares_step_ids_) request.set_collective_graph_key(collective_graph_key());
  std::vector<StepGraph::Partition> parts = std::move(layout_.partitions);
  partitions_.resize(parts.size());
  // The wait is listed, so that a first step which a task holds up shows as stuck.
  std::shared_ptr<StepTracker::Entry> wait;
  if (StepTracker* const tracker = session_->env.master_steps) {
    wait = std::make_shared<StepTracker::Entry>(*tracker, tasks.size(),
                                                [session = session_, tasks](StepSnapshot& step) {
                                                  step.session = session->handle;
                                                  for (const ClusterTask* task : tasks)
                                                    step.awaited_tasks.push_back(task->name);
                                                });
  }
  const auto register_one = [&](size_t i, Done registered) {
    RegisteredPartition::Register(
        std::shared_ptr<const ClusterTask>(session_, tasks[i]), std::move(parts[i]), request,
        {session_->tasks.front().name, signature().is_partial, &session_->work}, session_->closing,
        [this, i, wait, registered = std::move(registered)](auto partition) mutable {
          if (wait != nullptr) std::exchange(wait, nullptr)->has_answered(i) = true;
          const absl::Status status = partition.status();
          if (status.ok()) partitions_[i] = *std::move(partition);
          registered(status);
        });
  };
  ForEachAsync(parts.size(), register_one, std::move(done));
}

}  // namespace tensord
