#include "tensord/runtime/master/partial_run.h"

#include <algorithm>
#include <string>
#include <utility>

#include "tensord/runtime/core/request_id.h"
#include "tensord/runtime/rendezvous/rendezvous_mgr.h"

namespace tensord {

struct PartialRun::Call {
  Cancellation cancellation;
  Part part;
  DoneWith<StepOutputs> done;
  std::vector<GraphCall> to_tasks;
};

PartialRun::PartialRun(std::shared_ptr<const ClientGraph> graph, InFlight::Ticket ticket)
    : ticket_(std::move(ticket)), graph_(std::move(graph)) {
  const StepSignature& signature = graph_->signature();
  fed_.resize(signature.feeds.size());
  fetched_.resize(signature.fetches.size());
  for (int i = 0; i < fed_.size(); ++i) feeds_[signature.feeds[i]] = i;
  for (int i = 0; i < fetched_.size(); ++i) fetches_[signature.fetches[i]] = i;
}

absl::StatusOr<PartialRun::Part> PartialRun::Admit(const RunStepRequestWrapper& request) {
  if (request.fields().options().experimental().collective_graph_key() != 0 ||
      graph_->collective_graph_key() != 0) {
    return InvalidArgument("PartialRun does not support Collective ops.");
  }
  if (!request.fields().options().debug_options().debug_tensor_watch_opts().empty()) {
    return InvalidArgument("A partial run cannot watch tensors: its graph is fixed at its setup.");
  }
  Part part;
  MutexLock lock(mu_);
  RETURN_IF_ERROR(AdmitFeeds(request, part));
  RETURN_IF_ERROR(AdmitFetches(request.fields(), part));

  part.is_last = true;
  for (int i = 0; i < fed_.size(); ++i) {
    if (part.feeds[i].has_value()) fed_[i] = true;
    if (!fed_[i]) part.is_last = false;
  }
  for (int i = 0; i < fetched_.size(); ++i) {
    if (part.wanted[i]) fetched_[i] = true;
    if (!fetched_[i] && graph_->first_fetch(i) == i) part.is_last = false;
  }
  return part;
}

absl::Status PartialRun::AdmitFeeds(const RunStepRequestWrapper& request, Part& part) const {
  part.feeds.resize(fed_.size());
  for (int i = 0; i < request.num_tensors(); ++i) {
    const std::string& name = request.tensor_name(i);
    const auto declared = feeds_.find(name);
    if (declared == feeds_.end()) {
      return InvalidArgument("The feed ", name, " was not specified in partial_run_setup.");
    }
    Tensor& value = part.feeds[declared->second];
    if (fed_[declared->second] || value.has_value()) {
      return InvalidArgument("The feed ", name, " has already been fed.");
    }
    ASSIGN_OR_RETURN(value, request.tensor(i));
    RETURN_IF_ERROR(graph_->CheckFeed(declared->second, value));
  }
  return absl::OkStatus();
}

absl::Status PartialRun::AdmitFetches(const tensorflow::RunStepRequest& request, Part& part) const {
  const ClientGraph& graph = *graph_;
  part.wanted.resize(fetched_.size());
  std::vector<bool> listed(fetched_.size());
  for (const std::string& name : request.fetch()) {
    const auto declared = fetches_.find(name);
    if (declared == fetches_.end()) {
      return InvalidArgument("The fetch ", name, " was not specified in partial_run_setup.");
    }
    const int first = graph.first_fetch(declared->second);
    if (fetched_[first]) return InvalidArgument("The fetch ", name, " has already been fetched.");
    for (const int feed : graph.feeds_needed(first)) {
      if (fed_[feed] || part.feeds[feed].has_value()) continue;
      return InvalidArgument("Fetch ", graph.signature().feeds[feed],
                             " can't be computed from the feeds that have been fed so far.");
    }
    part.wanted[first] = true;
    if (!listed[declared->second]) part.fetches.push_back(declared->second);
    listed[declared->second] = true;
  }
  return absl::OkStatus();
}

void PartialRun::Run(const Cancellation& cancellation, const tensorflow::RunOptions& options,
                     Part part, DoneWith<StepOutputs> done) {
  const auto call =
      std::make_shared<Call>(Call{cancellation, std::move(part), std::move(done), {}});
  size_t waiting = 0;
  {
    MutexLock lock(mu_);
    if (!has_begun_) awaiting_begin_.push_back(call);
    waiting = awaiting_begin_.size();
  }
  if (waiting == 0) Send(call);
  if (waiting == 1) Begin(options);
}

void PartialRun::Begin(const tensorflow::RunOptions& options) {
  ++graph_->session().steps_begun;
  step_.emplace(NewStepId(), graph_->partitions(), ticket_);
  recording_.emplace(*graph_, ticket_, step_->id(), graph_->NextRunNumber(), options);
  recording_->Start([self = shared_from_this()](const absl::Status& /*ok*/) {
    std::vector<std::shared_ptr<Call>> waiting;
    {
      MutexLock lock(self->mu_);
      self->has_begun_ = true;
      waiting.swap(self->awaiting_begin_);
    }
    for (const std::shared_ptr<Call>& call : waiting) self->Send(call);
  });
}

void PartialRun::Send(const std::shared_ptr<Call>& call) {
  auto to_tasks = step_->NewCalls(std::exchange(call->part.feeds, {}), call->part.wanted);
  if (!to_tasks.ok()) return End(*call, to_tasks.status());
  call->to_tasks = *std::move(to_tasks);
  for (GraphCall& each : call->to_tasks) {
    each.request.mutable_fields().set_is_last_partial_run(call->part.is_last);
    *each.request.mutable_fields().mutable_exec_opts() = recording_->exec_opts();
  }
  Done done = [self = shared_from_this(), call](const absl::Status& status) {
    self->End(*call, status);
  };
  FanOutOptions options{call->cancellation, graph_->Track(step_->id(), done)};
  // Only the last call waits for the partitions to end. In an earlier one a task may answer and
  // then fail, so that no call brings the root error.
  if (!call->part.is_last) {
    options.cancel_on_derived_status = true;
    done = [this, call, done = std::move(done)](const absl::Status& status) mutable {
      IsDerived(status) ? AskForRootError(call, status, std::move(done)) : done(status);
    };
  }
  RunManyGraphs(graph_->session().env, absl::MakeSpan(call->to_tasks), std::move(options),
                std::move(done));
}

// Repeats the calls with no feeds and no fetches, so that they bring nothing but a task's error.
void PartialRun::AskForRootError(const std::shared_ptr<Call>& call, const absl::Status& derived,
                                 Done done) {
  std::vector<GraphCall>& calls = call->to_tasks;
  // A stock task could pass off our own cancellation as a root error.
  const auto is_stock = [](const GraphCall& each) { return !each.task->is_tensord; };
  calls.erase(std::remove_if(calls.begin(), calls.end(), is_stock), calls.end());
  for (GraphCall& each : calls) {
    each.request.ClearTensors();
    each.request.mutable_fields().clear_recv_key();
    each.request.mutable_fields().set_request_id(NewRequestId());
    each.response = {};
  }
  RunManyGraphs(graph_->session().env, absl::MakeSpan(calls), {call->cancellation},
                [derived, done = std::move(done)](const absl::Status& root) mutable {
                  done(root.ok() || IsDerived(root) ? derived : root);
                });
}

void PartialRun::End(Call& call, absl::Status status) {
  StepOutputs outputs;
  outputs.fetches.resize(call.part.wanted.size());
  if (status.ok()) status = step_->ReadFetches(call.to_tasks, outputs.fetches, call.part.wanted);
  const bool ends_step = call.part.is_last || !status.ok();
  {
    MutexLock lock(mu_);
    for (GraphCall& each : call.to_tasks) {
      if (status.ok() && !has_ended_) recording_->Take(each.response.mutable_fields());
    }
    has_ended_ |= ends_step;
  }
  if (ends_step) step_->CleanUp();
  DoneWith<StepOutputs> done = std::move(call.done);
  if (!status.ok()) return done(status);
  if (!ends_step) return done(std::move(outputs));
  recording_->Finish([self = shared_from_this(), outputs = std::move(outputs),
                      done = std::move(done)](auto metadata) mutable {
    if (metadata.ok()) outputs.metadata = *std::move(metadata);
    done(std::move(outputs));
  });
}

}  // namespace tensord
