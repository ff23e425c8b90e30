#include "tensord/runtime/worker/graph_run.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace tensord {
namespace {

absl::StatusOr<TensorKey> ParseKey(const std::string& key) {
  ASSIGN_OR_RETURN(const auto parsed, ParseRendezvousKey(key));
  return TensorKey{parsed.first.id(), parsed.second};
}

absl::Status CheckIsAlive(const std::string& key, const Tensor& fetch) {
  if (fetch.has_value()) return absl::OkStatus();
  return InvalidArgument("The tensor returned for ", key, " was not valid.");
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

void GraphRun::AllowSuspension(std::shared_ptr<void> listing, std::optional<SuspendedRun> earlier) {
  listing_ = std::move(listing);
  is_resumed_ = earlier.has_value();
  if (earlier) suspender_.ResumeFrom(*std::move(earlier));
}

void GraphRun::Serve(const CallOptions& options, const RunGraphRequestWrapper& request,
                     RunGraphResponseWrapper& response, Done done) {
  Done finish = [self = shared_from_this(), &request, &response,
                 propagation = options.cancellation.Propagate(cancellation()),
                 done = std::move(done)](absl::Status status) mutable {
    if (status.ok()) status = self->TakeFetches(request, response);
    propagation = {};
    if (status.ok()) {
      self->Finish(request.fields().tensord_may_clean_up(), response.mutable_fields());
    } else {
      self->cancellation().Cancel(status);
    }
    std::exchange(done, nullptr)(std::move(status));
  };
  if (const absl::Status fed = Feed(request); !fed.ok()) return finish(fed);
  Execute(std::move(finish));
}

absl::Status GraphRun::Feed(const RunGraphRequestWrapper& request) {
  if (is_resumed_) return absl::OkStatus();  // The predecessor was fed.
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
    RETURN_IF_ERROR(CheckIsAlive(name, *value));
    RETURN_IF_ERROR(response.AddTensor(name, *value));
  }
  return absl::OkStatus();
}

void GraphRun::AwaitFetch(const std::string& key, DoneWith<Tensor> done) {
  const absl::StatusOr<TensorKey> parsed = ParseKey(key);
  if (!parsed.ok()) {
    cancellation().Cancel(parsed.status());
    return done(parsed.status());
  }
  rendezvous_.table().Recv(
      *parsed, [&key, done = std::move(done)](absl::StatusOr<Tensor> value) mutable {
        const absl::Status status = value.ok() ? CheckIsAlive(key, *value) : value.status();
        status.ok() ? done(std::move(value)) : done(status);
      });
}

void GraphRun::Execute(Done done) {
  Executor::Step step{rendezvous_.step(), cancellation(), &rendezvous_};
  step.collectives = collectives_.get();
  if (listing_) step.suspender = &suspender_;
  if (recording_.record_timeline()) step.timeline = &timeline_;
  if (recording_.record_costs()) step.costs = &costs_;
  step.report_allocations_upon_oom = recording_.report_tensor_allocations_upon_oom();
  graph_->executor->Run(std::move(step), std::move(done));
}

void GraphRun::Finish(bool may_clean_up, tensorflow::RunGraphResponse& response) {
  if (recording_.record_timeline()) *response.mutable_step_stats() = std::move(timeline_);
  if (recording_.record_costs()) *response.mutable_cost_graph() = std::move(costs_);
  if (recording_.record_partition_graphs()) {
    for (tensorflow::GraphDef& graph : graph_->executor->DeviceGraphs()) {
      *response.add_partition_graph() = std::move(graph);
    }
  }
  response.set_tensord_cleaned_up(rendezvous_.End(may_clean_up));
}

}  // namespace tensord
