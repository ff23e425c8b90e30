#include "tensord/runtime/worker/graph_run.h"

#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace tensord {
namespace {

absl::StatusOr<TensorKey> ParseKey(const std::string& key) {
  ASSIGN_OR_RETURN(const auto parsed, ParseRendezvousKey(key));
  return TensorKey{parsed.first.id(), parsed.second};
}

absl::Status AddFetch(const std::string& key, const Tensor& value,
                      RunGraphResponseWrapper& response) {
  if (!value.has_value())
    return InvalidArgument("The tensor returned for ", key, " was not valid.");
  return response.AddTensor(key, value);
}

}  // namespace

GraphRun::GraphRun(InFlight::Ticket ticket, std::shared_ptr<WorkerSession> session,
                   std::shared_ptr<const RegisteredGraph> graph,
                   const tensorflow::RunGraphRequest& first, std::shared_ptr<TensorLink> caller)
    : ticket_(std::move(ticket)),
      session_(std::move(session)),
      graph_(std::move(graph)),
      recording_(first.exec_opts()),
      collectives_(first.has_tensord_attempt()
                       ? session_->collectives().ForAttempt(first.tensord_attempt())
                       : nullptr),
      rendezvous_(session_->network(), first.step_id(), std::move(caller),
                  graph_->id_sharing ? graph_.get() : nullptr) {}

void GraphRun::Serve(const CallOptions& options, const RunGraphRequestWrapper& request,
                     RunGraphResponseWrapper& response, Done done) {
  const tensorflow::RunGraphRequest& fields = request.fields();
  Done finish = [self = shared_from_this(), &fields, &response,
                 propagation = options.cancellation.Propagate(cancellation()),
                 done = std::move(done)](const absl::Status& status) mutable {
    propagation = {};
    if (!status.ok()) {
      self->cancellation().Cancel(status);
    } else if (!fields.is_partial() || fields.is_last_partial_run()) {
      self->Report(response.mutable_fields());
      if (self->rendezvous_.End(fields.tensord_may_clean_up() && !fields.is_partial())) {
        response.mutable_fields().set_tensord_cleaned_up(true);
      }
    }
    done(status);
  };
  if (const absl::Status fed = Feed(request); !fed.ok()) return finish(fed);
  if (fields.is_partial()) {
    ServePart(request, response, std::move(finish));
  } else {
    ServeWhole(request, response, std::move(finish));
  }
}

void GraphRun::ServeWhole(const RunGraphRequestWrapper& request, RunGraphResponseWrapper& response,
                          Done done) {
  Execute([this, &request, &response, done = std::move(done)](const absl::Status& status) mutable {
    done(status.ok() ? TakeFetches(request, response) : status);
  });
}

void GraphRun::ServePart(const RunGraphRequestWrapper& request, RunGraphResponseWrapper& response,
                         Done done) {
  const auto& keys = request.fields().recv_key();
  const bool is_last = request.fields().is_last_partial_run();
  auto values = std::make_shared<std::vector<Tensor>>(keys.size());
  const auto await = [&](size_t i, Done arrived) {
    if (i == values->size()) {
      if (is_last) return Execute(std::move(arrived));
      Execute(nullptr);
      return arrived(cancellation().status());
    }
    const absl::StatusOr<TensorKey> key = ParseKey(keys[static_cast<int>(i)]);
    if (!key.ok()) {
      cancellation().Cancel(key.status());
      return arrived(key.status());
    }
    rendezvous_.table().Recv(
        *key, [values, i, arrived = std::move(arrived)](absl::StatusOr<Tensor> value) mutable {
          if (!value.ok()) return arrived(value.status());
          (*values)[i] = *std::move(value);
          arrived(absl::OkStatus());
        });
  };
  ForEachAsync(values->size() + 1, await,
               [&keys, values, &response, done = std::move(done)](absl::Status status) mutable {
                 for (int i = 0; status.ok() && i < keys.size(); ++i) {
                   status = AddFetch(keys[i], (*values)[i], response);
                 }
                 done(status);
               });
}

absl::Status GraphRun::Feed(const RunGraphRequestWrapper& request) {
  absl::flat_hash_set<EdgeId> fed;
  for (int i = 0; i < request.num_tensors(); ++i) {
    ASSIGN_OR_RETURN(const TensorKey key, ParseKey(request.tensor_name(i)));
    ASSIGN_OR_RETURN(Tensor value, request.tensor(i));
    RETURN_IF_ERROR(rendezvous_.table().Send(key, std::move(value)));
    fed.insert(key.edge);
  }
  if (request.fields().is_partial()) return absl::OkStatus();
  for (const auto& [edge, name] : graph_->feeds) {
    if (!fed.contains(edge)) return InvalidArgument("RunGraph was not sent the feed ", name);
  }
  return absl::OkStatus();
}

absl::Status GraphRun::TakeFetches(const RunGraphRequestWrapper& request,
                                   RunGraphResponseWrapper& response) {
  for (const std::string& name : request.fields().recv_key()) {
    ASSIGN_OR_RETURN(const TensorKey key, ParseKey(name));
    const std::optional<Tensor> value = rendezvous_.table().Take(key);
    if (!value) {
      RETURN_IF_ERROR(cancellation().status());
      return InvalidArgument("The graph made no tensor for the key ", name);
    }
    RETURN_IF_ERROR(AddFetch(name, *value, response));
  }
  return absl::OkStatus();
}

void GraphRun::Execute(Done ended) {
  std::optional<absl::Status> outcome;
  bool started = false;
  {
    MutexLock lock(mu_);
    outcome = outcome_;
    started = std::exchange(started_, true);
    if (ended && !outcome) awaiting_outcome_.push_back(std::exchange(ended, nullptr));
  }
  if (ended && outcome) ended(*outcome);
  if (started) return;

  Executor::Step step{rendezvous_.step(), cancellation(), &rendezvous_};
  step.collectives = collectives_.get();
  if (recording_.record_timeline()) step.timeline = &timeline_;
  if (recording_.record_costs()) step.costs = &costs_;
  step.report_allocations_upon_oom = recording_.report_tensor_allocations_upon_oom();
  graph_->executor->Run(std::move(step), [self = shared_from_this()](const absl::Status& status) {
    self->OnExecuted(status);
  });
}

void GraphRun::OnExecuted(const absl::Status& status) {
  std::vector<Done> waiting;
  {
    MutexLock lock(mu_);
    outcome_ = status;
    waiting.swap(awaiting_outcome_);
  }
  for (Done& ended : waiting) ended(status);
}

void GraphRun::Report(tensorflow::RunGraphResponse& response) {
  if (recording_.record_timeline()) *response.mutable_step_stats() = std::move(timeline_);
  if (recording_.record_costs()) *response.mutable_cost_graph() = std::move(costs_);
  if (recording_.record_partition_graphs()) {
    for (tensorflow::GraphDef& graph : graph_->executor->DeviceGraphs()) {
      *response.add_partition_graph() = std::move(graph);
    }
  }
}

}  // namespace tensord
