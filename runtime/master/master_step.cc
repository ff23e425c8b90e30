#include "tensord/runtime/master/master_step.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/lib/executor/debug_dump.h"
#include "tensord/platform/random.h"
#include "tensord/runtime/core/request_id.h"
#include "tensord/runtime/core/step_tracker.h"
#include "tensord/runtime/master/collective_steps.h"
#include "tensord/runtime/rendezvous/rendezvous_mgr.h"

namespace tensord {
namespace {

bool IsWanted(const StepInputs& inputs, int fetch) {
  return inputs.fetches.empty() || inputs.fetches[fetch];
}

void RunCalls(const SessionCore& session, absl::Span<const GraphCall> calls,
              const Cancellation& cancellation, OnDerivedError on_derived, Done done) {
  RunManyGraphs(calls, cancellation, on_derived, session.env.timer,
                session.options.stuck_step_log_period, std::move(done));
}

// Turns the calls of a partial run into ones that bring nothing but the error of a failed step.
void AskOnlyForErrors(std::vector<GraphCall>& calls) {
  // A stock task could pass off our own cancellation as a root error.
  const auto is_stock = [](const GraphCall& call) { return !call.task->is_tensord; };
  calls.erase(std::remove_if(calls.begin(), calls.end(), is_stock), calls.end());
  for (GraphCall& call : calls) {
    call.request->ClearTensors();
    call.request->mutable_fields().clear_recv_key();
    call.request->mutable_fields().set_request_id(NewRequestId());
    call.response = call.task->worker->NewRunGraphResponse();
  }
}

// Only the last call of a partial run waits for the partitions. In an earlier one, a task may
// answer and then fail, so that just an echo comes. The arguments must last until `done` is called.
void RunEarlyPart(const SessionCore& session, std::vector<GraphCall>& calls,
                  const Cancellation& cancellation, Done done) {
  RunCalls(session, calls, cancellation, OnDerivedError::kCancel,
           [&session, &calls, &cancellation,
            done = std::move(done)](const absl::Status& status) mutable {
             if (!IsDerived(status)) return done(status);
             AskOnlyForErrors(calls);
             RunCalls(session, calls, cancellation, OnDerivedError::kWait,
                      [echo = status, done = std::move(done)](const absl::Status& root) mutable {
                        done(root.ok() || IsDerived(root) ? echo : root);
                      });
           });
}

// Lists the step with the master's tracker until the result is called. `graph` must last so long.
Done Tracked(const ClientGraph& graph, StepId id, std::vector<GraphCall>& calls, Done done) {
  StepTracker* const tracker = graph.session().options.tracker;
  if (tracker == nullptr) return done;
  auto entry = std::make_unique<StepTracker::Entry>(
      *tracker, calls.size(), [&graph, id](StepSnapshot& step) {
        step.id = id;
        step.session = graph.session().handle;
        const StepSignature& names = graph.signature();
        step.results = names.targets;
        step.results.insert(step.results.end(), names.fetches.begin(), names.fetches.end());
        for (const auto& part : graph.partitions()) step.awaited_tasks.push_back(part.task->name);
      });
  for (size_t i = 0; i < calls.size(); ++i) calls[i].has_answered = &entry->has_answered(i);
  return StepTracker::EndBefore(std::move(done), std::move(entry));
}

}  // namespace

MasterStep::MasterStep(std::shared_ptr<const ClientGraph> graph, InFlight::Ticket ticket)
    : ticket_(std::move(ticket)), graph_(std::move(graph)) {}

MasterStep::~MasterStep() { CleanUp(/*succeeded=*/false); }

void MasterStep::Run(const Cancellation& cancellation, const tensorflow::RunOptions& options,
                     StepInputs inputs, DoneWith<StepOutputs> done) {
  auto exchange =
      std::make_unique<Exchange>(Exchange{cancellation, std::move(inputs), std::move(done), {}});
  std::optional<absl::Status> begun;
  bool is_first = false;
  {
    MutexLock lock(mu_);
    begun = begun_;
    is_first = !begun && awaiting_begin_.empty();
    if (!begun) awaiting_begin_.push_back(std::exchange(exchange, nullptr));
  }
  if (is_first) return Begin(options, cancellation);
  if (begun) return begun->ok() ? Send(std::move(exchange)) : exchange->done(*begun);
}

void MasterStep::Begin(const tensorflow::RunOptions& options, const Cancellation& cancellation) {
  const int64_t key = graph_->collective_graph_key();
  if (key == 0) return BeginAs(NewStepId(), options);
  JoinStepSequence(graph_->session(), key, cancellation,
                   [self = shared_from_this(), &options](const absl::Status& status) {
                     status.ok() ? self->BeginAttempt(options) : self->OnBegun(status);
                   });
}

void MasterStep::BeginAttempt(const tensorflow::RunOptions& options) {
  attempt_.emplace().set_sequence_step(
      graph_->session().step_sequences.Take(graph_->collective_graph_key(), graph_.get()));
  attempt_->set_graph(graph_->random_id());
  attempt_->set_id(RandomId());
  BeginAs(graph_->shares_step_ids() ? attempt_->sequence_step() : NewStepId(), options);
}

void MasterStep::BeginAs(StepId id, const tensorflow::RunOptions& options) {
  id_ = id;
  const int64_t run_number = graph_->NextRunNumber();
  const int64_t session_run_index = graph_->session().steps_begun++;
  if (!options.debug_options().debug_tensor_watch_opts().empty()) {
    const StepSignature& names = graph_->signature();
    const absl::Status written = WriteDebugRunMetadata(
        options.debug_options(),
        {session_run_index, run_number - 1, names.feeds, names.fetches, names.targets});
    if (!written.ok()) return OnBegun(written);
  }
  if (!recording_.emplace(*graph_, ticket_, id, run_number, options).active()) {
    recording_.reset();
    return OnBegun(absl::OkStatus());
  }
  recording_->Start([self = shared_from_this()](const absl::Status& ok) { self->OnBegun(ok); });
}

void MasterStep::OnBegun(const absl::Status& status) {
  std::vector<std::unique_ptr<Exchange>> waiting;
  {
    MutexLock lock(mu_);
    begun_ = status;
    waiting.swap(awaiting_begin_);
    needs_cleanup_.assign(graph_->partitions().size(), status.ok());
  }
  for (std::unique_ptr<Exchange>& exchange : waiting) {
    status.ok() ? Send(std::move(exchange)) : exchange->done(status);
  }
}

void MasterStep::Send(std::unique_ptr<Exchange> exchange) {
  exchange->calls.reserve(graph_->partitions().size());
  for (const ClientGraph::Partition& partition : graph_->partitions()) {
    absl::StatusOr<GraphCall> call = CallFor(partition, exchange->inputs);
    if (!call.ok()) return OnAnswered(std::move(exchange), call.status());
    exchange->calls.push_back(*std::move(call));
  }
  exchange->inputs.feeds.clear();
  const SessionCore& session = graph_->session();
  Exchange& sent = *exchange;
  Done answered = [self = shared_from_this(),
                   exchange = std::move(exchange)](const absl::Status& status) mutable {
    self->OnAnswered(std::move(exchange), status);
  };
  answered = Tracked(*graph_, id_.value_or(0), sent.calls, std::move(answered));
  if (!sent.inputs.is_last) {
    return RunEarlyPart(session, sent.calls, sent.cancellation, std::move(answered));
  }
  RunCalls(session, sent.calls, sent.cancellation, OnDerivedError::kWait, std::move(answered));
}

absl::StatusOr<GraphCall> MasterStep::CallFor(const ClientGraph::Partition& partition,
                                              const StepInputs& inputs) const {
  const WorkerInterface& worker = *partition.task->worker;
  GraphCall call{partition.task, worker.NewRunGraphRequest(), worker.NewRunGraphResponse()};
  tensorflow::RunGraphRequest& request = call.request->mutable_fields();
  request.set_session_handle(graph_->session().handle);
  request.set_create_worker_session_called(true);
  request.set_graph_handle(partition.handle);
  request.set_step_id(id_.value_or(0));
  request.set_request_id(NewRequestId());
  request.set_store_errors_in_response_body(true);
  request.set_is_partial(graph_->signature().is_partial);
  request.set_is_last_partial_run(request.is_partial() && inputs.is_last);
  request.set_tensord_may_clean_up(partition.task->is_tensord && !request.is_partial() &&
                                   !graph_->shares_step_ids());
  if (attempt_ && partition.task->takes_attempts) *request.mutable_tensord_attempt() = *attempt_;
  request.mutable_tensord_offered_edges()->Add(partition.offered_edges.begin(),
                                               partition.offered_edges.end());
  if (recording_) *request.mutable_exec_opts() = recording_->exec_opts();
  for (const StepGraph::Endpoint& feed : partition.feeds) {
    const Tensor& value = inputs.feeds[feed.index];
    if (value.has_value()) RETURN_IF_ERROR(call.request->AddTensor(feed.key, value));
  }
  for (const StepGraph::Endpoint& fetch : partition.fetches) {
    if (IsWanted(inputs, fetch.index)) request.add_recv_key(fetch.key);
  }
  return call;
}

void MasterStep::OnAnswered(std::unique_ptr<Exchange> exchange, const absl::Status& status) {
  absl::StatusOr<StepOutputs> outputs = status.ok() ? Gather(*exchange) : status;
  DoneWith<StepOutputs> done = std::move(exchange->done);
  const bool is_over = exchange->inputs.is_last || !outputs.ok();
  exchange = nullptr;
  if (!is_over) return done(std::move(outputs));

  if (!outputs.ok() && graph_->shares_step_ids()) {
    // The next try has the same id, so this one must be gone first.
    return CleanUp(false, [failure = outputs.status(), done = std::move(done)](
                              const absl::Status& /*logged*/) mutable { done(failure); });
  }
  CleanUp(outputs.ok());
  if (!outputs.ok() || !recording_) return done(std::move(outputs));
  recording_->Finish([self = shared_from_this(), outputs = *std::move(outputs),
                      done = std::move(done)](auto metadata) mutable {
    if (metadata.ok()) outputs.metadata = *std::move(metadata);
    done(std::move(outputs));
  });
}

absl::StatusOr<StepOutputs> MasterStep::Gather(const Exchange& exchange) {
  StepOutputs outputs;
  outputs.fetches.resize(graph_->signature().fetches.size());
  for (size_t i = 0; i < exchange.calls.size(); ++i) {
    RunGraphResponseWrapper& response = *exchange.calls[i].response;
    absl::flat_hash_map<std::string_view, int> awaited;
    for (const StepGraph::Endpoint& fetch : graph_->partitions()[i].fetches) {
      if (IsWanted(exchange.inputs, fetch.index)) awaited.emplace(fetch.key, fetch.index);
    }
    for (int j = 0; j < response.num_tensors(); ++j) {
      const auto fetch = awaited.extract(response.tensor_name(j));
      if (!fetch) return Internal("Unexpected fetch key: ", response.tensor_name(j));
      ASSIGN_OR_RETURN(outputs.fetches[fetch.mapped()], response.tensor(j));
    }
    if (!awaited.empty()) {
      return Internal("Worker did not return a value for fetch: ",
                      graph_->signature().fetches[awaited.begin()->second]);
    }
    MutexLock lock(mu_);
    if (cleaned_up_) continue;  // An overlapping call has ended the step.
    if (response.fields().tensord_cleaned_up()) needs_cleanup_[i] = false;
    if (recording_) recording_->Take(response.mutable_fields());
  }
  return outputs;
}

void MasterStep::CleanUp(bool succeeded, Done done) {
  const bool is_awaited = done != nullptr;
  if (!is_awaited) done = [](const absl::Status& /*ok*/) {};
  std::vector<const ClusterTask*> tasks;
  bool is_first = false;
  {
    MutexLock lock(mu_);
    is_first = !std::exchange(cleaned_up_, true);
    for (size_t i = 0; is_first && i < needs_cleanup_.size(); ++i) {
      if (needs_cleanup_[i]) tasks.push_back(graph_->partitions()[i].task);
    }
  }
  if (!is_first || !id_) return done(absl::OkStatus());
  if (is_awaited) {
    // Meanwhile no concurrent step may take the id either.
    done = [self = shared_from_this(), succeeded, done = std::move(done)](absl::Status ok) mutable {
      self->Retire(succeeded);
      done(std::move(ok));
    };
  } else {
    Retire(succeeded);
  }
  if (tasks.empty()) return done(absl::OkStatus());

  CallOptions options;
  options.timeout = kCleanupTimeout;
  options.one_way = !is_awaited;
  tensorflow::CleanupGraphRequest request;
  request.set_step_id(*id_);
  const auto clean_one = [&](size_t index, Done cleaned) {
    tasks[index]->worker->CleanupGraph(
        options, request,
        [graph = graph_, task = tasks[index],
         cleaned = std::move(cleaned)](const auto& response) mutable {
          LOG_IF_EVERY_N_SEC(INFO, !response.ok(), 10)
              << "CleanupGraph failed on " << task->name << ": "
              << absl::CEscape(response.status().ToString());
          cleaned(absl::OkStatus());
        });
  };
  ForEachAsync(
      tasks.size(), clean_one,
      [ticket = ticket_, done = std::move(done)](const absl::Status& ok) mutable { done(ok); });
}

void MasterStep::Retire(bool succeeded) const {
  if (!attempt_) return;
  graph_->session().step_sequences.Retire(graph_->collective_graph_key(), graph_.get(),
                                          attempt_->sequence_step(), succeeded);
}

}  // namespace tensord
