#include "tensord/runtime/master_session.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "tensord/runtime/core/devices.h"
#include "tensord/runtime/master/create_worker_sessions.h"
#include "tensord/runtime/master/master_step.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using GraphOrError = absl::StatusOr<std::shared_ptr<const ClientGraph>>;
using Names = google::protobuf::RepeatedPtrField<std::string>;

std::vector<std::string> InOrder(const Names& names) { return {names.begin(), names.end()}; }

std::vector<std::string> SortedOnce(const Names& names) {
  std::vector<std::string> sorted = InOrder(names);
  absl::c_sort(sorted);
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  return sorted;
}

std::vector<int> FirstIndices(size_t count) {
  std::vector<int> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

absl::Status Respond(const ClientGraph& graph, const std::vector<int>& fetches,
                     absl::StatusOr<StepOutputs> outputs, RunStepResponseWrapper& response) {
  RETURN_IF_ERROR(outputs.status());
  for (const int fetch : fetches) {
    RETURN_IF_ERROR(response.AddTensor(graph.signature().fetches[fetch],
                                       outputs->fetches[graph.first_fetch(fetch)]));
  }
  if (outputs->metadata.ByteSizeLong() > 0) {
    *response.mutable_fields().mutable_metadata() = std::move(outputs->metadata);
  }
  return absl::OkStatus();
}

}  // namespace

void MasterSession::Open(std::shared_ptr<SessionCore> core, tf::GraphDef graph,
                         const Cancellation& cancellation,
                         DoneWith<std::shared_ptr<MasterSession>> done) {
  ThreadPool& pool = core->env.pool;
  pool.Schedule([core = std::move(core), graph = std::move(graph), cancellation,
                 done = std::move(done)]() mutable {
    SessionGraph::Options options{&core->env.ops, &core->env.pool, {}};
    for (const ClusterTask& task : core->tasks) {
      for (const auto& device : task.devices) options.devices.push_back(DeviceFrom(device));
    }
    core->sync_replicas.Note(graph);
    auto checked = SessionGraph::Create(std::move(graph), core->config, std::move(options));
    if (!checked.ok()) return done(checked.status());
    core->graph = *std::move(checked);
    CreateWorkerSessions(
        *core, cancellation, [core, done = std::move(done)](const absl::Status& status) mutable {
          auto session = std::make_shared<MasterSession>(core);
          if (status.ok()) return done(std::move(session));
          session->Close(status, [status, done = std::move(done)](const absl::Status&) mutable {
            done(status);
          });
        });
  });
}

MasterSession::MasterSession(std::shared_ptr<SessionCore> core)
    : core_(std::move(core)), graphs_(core_->options.max_cached_graphs), callables_(core_) {}

tf::ListDevicesResponse MasterSession::ListDevices() const {
  const bool is_propagated = !core_->config.cluster_def().job().empty();
  tf::ListDevicesResponse response;
  for (const ClusterTask& task : core_->tasks) {
    for (const tf::DeviceAttributes& device : task.devices) {
      const bool is_local = !is_propagated || response.local_device().empty();
      *(is_local ? response.add_local_device() : response.add_remote_device()) = device;
    }
  }
  return response;
}

void MasterSession::Extend(tf::ExtendSessionRequest request,
                           DoneWith<tf::ExtendSessionResponse> done) {
  InFlight::Ticket ticket = core_->work.Enter();
  if (!ticket) return done(core_->Closed());
  auto extend =
      [this, request = std::move(request)]() mutable -> absl::StatusOr<tf::ExtendSessionResponse> {
    MutexLock lock(extend_mu_);
    if (request.current_graph_version() != graph_version_) {
      return Aborted("Current version is ", graph_version_, " but caller expected ",
                     request.current_graph_version(), ".");
    }
    core_->sync_replicas.Note(request.graph_def());
    RETURN_IF_ERROR(core_->graph->Extend(std::move(*request.mutable_graph_def())));
    tf::ExtendSessionResponse response;
    response.set_new_graph_version(++graph_version_);
    return response;
  };
  core_->env.pool.Schedule([ticket = std::move(ticket), extend = std::move(extend),
                            done = std::move(done)]() mutable { done(extend()); });
}

void MasterSession::FindGraph(const ScopedCall& call, const GraphSpec& spec,
                              GraphCache::Found done) {
  const auto build = [&](GraphCache::Found built) {
    ClientGraph::Build(core_, call.ticket, spec, std::move(built));
  };
  graphs_.FindOrBuild(spec.CacheKey(), call.cancellation, build, std::move(done));
}

void MasterSession::RunStep(const CallOptions& options, const RunStepRequestWrapper& request,
                            RunStepResponseWrapper& response, Done done) {
  const auto call = core_->BeginCall(options, request.fields().options());
  if (!call.ok()) return done(call.status());
  if (request.fields().partial_run_handle().empty()) {
    RunWholeStep(*call, request, response, std::move(done));
  } else {
    RunPartialStep(*call, request, response, std::move(done));
  }
}

void MasterSession::RunWholeStep(const std::shared_ptr<ScopedCall>& call,
                                 const RunStepRequestWrapper& request,
                                 RunStepResponseWrapper& response, Done done) {
  GraphSpec spec;
  spec.Apply(request.fields().options());
  spec.signature.fetches = SortedOnce(request.fields().fetch());
  spec.signature.targets = SortedOnce(request.fields().target());
  std::vector<int> feed_order = FirstIndices(request.num_tensors());
  absl::c_sort(feed_order,
               [&](int a, int b) { return request.tensor_name(a) < request.tensor_name(b); });
  std::vector<Tensor> feeds;
  for (const int index : feed_order) {
    absl::StatusOr<Tensor> value = request.tensor(index);
    if (!value.ok()) return done(value.status());
    spec.signature.feeds.push_back(request.tensor_name(index));
    feeds.push_back(*std::move(value));
  }

  FindGraph(*call, spec,
            [call, &request, &response, feeds = std::move(feeds),
             done = std::move(done)](const GraphOrError& graph) mutable {
              if (!graph.ok()) return done(graph.status());
              RunMasterStep(*graph, *call, request.fields().options(), std::move(feeds),
                            [call, graph = *graph, &response,
                             done = std::move(done)](absl::StatusOr<StepOutputs> outputs) mutable {
                              const auto all = FirstIndices(graph->signature().fetches.size());
                              done(Respond(*graph, all, std::move(outputs), response));
                            });
            });
}

void MasterSession::PartialRunSetup(const CallOptions& options,
                                    const tf::PartialRunSetupRequest& request,
                                    DoneWith<tf::PartialRunSetupResponse> done) {
  const auto call = core_->BeginCall(options, {});
  if (!call.ok()) return done(call.status());
  GraphSpec spec;
  spec.signature.feeds = InOrder(request.feed());
  absl::c_sort(spec.signature.feeds);
  spec.signature.fetches = SortedOnce(request.fetch());
  spec.signature.targets = SortedOnce(request.target());
  spec.signature.is_partial = true;
  FindGraph(**call, spec,
            [this, call = *call, done = std::move(done)](const GraphOrError& graph) mutable {
              if (!graph.ok()) return done(graph.status());
              const absl::StatusOr<std::string> handle =
                  AddPartialRun(std::make_shared<PartialRun>(*graph, call->ticket));
              if (!handle.ok()) return done(handle.status());
              tf::PartialRunSetupResponse response;
              response.set_partial_run_handle(*handle);
              done(std::move(response));
            });
}

absl::StatusOr<std::string> MasterSession::AddPartialRun(const std::shared_ptr<PartialRun>& run) {
  MutexLock lock(mu_);
  if (core_->closing.cancelled()) return core_->Closed();  // Close has dropped the others.
  std::string handle = absl::StrCat(next_partial_run_++);
  partial_runs_[handle] = run;
  return handle;
}

void MasterSession::RunPartialStep(const std::shared_ptr<ScopedCall>& call,
                                   const RunStepRequestWrapper& request,
                                   RunStepResponseWrapper& response, Done done) {
  const std::string& handle = request.fields().partial_run_handle();
  std::shared_ptr<PartialRun> run;
  {
    MutexLock lock(mu_);
    if (const auto found = partial_runs_.find(handle); found != partial_runs_.end()) {
      run = found->second;
    }
  }
  if (!run) return done(InvalidArgument("Must run PartialRunSetup before performing partial runs"));
  absl::StatusOr<PartialRun::Part> part = run->Admit(request);
  if (!part.ok()) return done(part.status());

  const bool is_last = part->is_last;
  std::vector<int> fetches = std::move(part->fetches);
  run->Run(call->cancellation, request.fields().options(), *std::move(part),
           [this, call, run, handle, is_last, fetches = std::move(fetches), &response,
            done = std::move(done)](absl::StatusOr<StepOutputs> outputs) mutable {
             if (is_last || !outputs.ok()) {
               MutexLock lock(mu_);
               partial_runs_.erase(handle);
             }
             done(Respond(run->graph(), fetches, std::move(outputs), response));
           });
}

void MasterSession::Close(const absl::Status& why, Done done) {
  const InFlight::Ticket until_cancelled = core_->work.Enter();
  core_->work.Close([self = shared_from_this(), done = std::move(done)]() mutable {
    self->graphs_.Clear();
    self->callables_.Clear();
    self->core_->graph = nullptr;  // Frees it without waiting for the other tasks.
    DeleteWorkerSessions(*self->core_, [self, done = std::move(done)](absl::Status ok) mutable {
      done(std::move(ok));
    });
  });
  core_->closing.Cancel(why);
  DropPartialRuns();
}

void MasterSession::DropPartialRuns() {
  decltype(partial_runs_) abandoned;  // Cleaned up after the lock is released.
  MutexLock lock(mu_);
  abandoned.swap(partial_runs_);
}

}  // namespace tensord
