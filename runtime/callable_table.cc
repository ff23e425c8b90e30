#include "tensord/runtime/callable_table.h"

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/runtime/master_step.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

GraphSpec SpecOf(const tf::CallableOptions& callable) {
  GraphSpec spec;
  spec.Apply(callable.run_options());
  spec.signature.feeds.assign(callable.feed().begin(), callable.feed().end());
  spec.signature.fetches.assign(callable.fetch().begin(), callable.fetch().end());
  spec.signature.targets.assign(callable.target().begin(), callable.target().end());
  for (const tf::TensorConnection& connection : callable.tensor_connection()) {
    spec.signature.connections.emplace_back(connection.from_tensor(), connection.to_tensor());
  }
  return spec;
}

absl::StatusOr<StepInputs> InputsOf(const ClientGraph& graph,
                                    const tf::RunCallableRequest& request) {
  if (request.feed_size() != graph.signature().feeds.size()) {
    return InvalidArgument("The callable takes ", graph.signature().feeds.size(),
                           " feeds, but was given ", request.feed_size());
  }
  StepInputs inputs;
  for (const tf::TensorProto& feed : request.feed()) {
    ASSIGN_OR_RETURN(inputs.feeds.emplace_back(), DecodeTensor(feed));
  }
  RETURN_IF_ERROR(graph.CheckFeeds(inputs.feeds));
  return inputs;
}

absl::StatusOr<tf::RunCallableResponse> ResponseOf(const ClientGraph& graph,
                                                   absl::StatusOr<StepOutputs> outputs) {
  RETURN_IF_ERROR(outputs.status());
  tf::RunCallableResponse response;
  for (int i = 0; i < outputs->fetches.size(); ++i) {
    RETURN_IF_ERROR(EncodeTensor(outputs->fetches[graph.first_fetch(i)], *response.add_fetch(),
                                 TensorForm::kFields));
  }
  *response.mutable_metadata() = std::move(outputs->metadata);
  return response;
}

}  // namespace

void CallableTable::Make(const CallOptions& options, const tf::CallableOptions& callable,
                         DoneWith<tf::MakeCallableResponse> done) {
  const auto call = session_->BeginCall(options, {});
  if (!call.ok()) return done(call.status());
  ClientGraph::Build(session_, (*call)->ticket, SpecOf(callable),
                     [this, call = *call, run_options = callable.run_options(),
                      done = std::move(done)](const auto& graph) mutable {
                       // A client that has left would never release it.
                       if (call->cancellation.cancelled()) return done(call->cancellation.status());
                       if (!graph.ok()) return done(graph.status());
                       done(Add({*graph, std::move(run_options)}));
                     });
}

tf::MakeCallableResponse CallableTable::Add(Callable callable) {
  tf::MakeCallableResponse response;
  MutexLock lock(mu_);
  response.set_handle(next_handle_++);
  callables_[response.handle()] = std::make_shared<Callable>(std::move(callable));
  return response;
}

absl::StatusOr<std::shared_ptr<const CallableTable::Callable>> CallableTable::Find(int64_t handle) {
  MutexLock lock(mu_);
  if (const auto found = callables_.find(handle); found != callables_.end()) return found->second;
  if (session_->closing.cancelled()) return SessionClosed();
  if (handle < 0 || handle >= next_handle_) {
    return InvalidArgument("No such callable handle: ", handle);
  }
  return InvalidArgument("Attempted to run callable after handle was released: ", handle);
}

void CallableTable::Run(const CallOptions& options, const tf::RunCallableRequest& request,
                        DoneWith<tf::RunCallableResponse> done) {
  const auto found = Find(request.handle());
  if (!found.ok()) return done(found.status());
  const std::shared_ptr<const Callable>& callable = *found;
  absl::StatusOr<StepInputs> inputs = InputsOf(*callable->graph, request);
  if (!inputs.ok()) return done(inputs.status());
  const auto call = session_->BeginCall(options, callable->options);
  if (!call.ok()) return done(call.status());
  std::make_shared<MasterStep>(callable->graph, (*call)->ticket)
      ->Run((*call)->cancellation, callable->options, *std::move(inputs),
            [call = *call, callable, done = std::move(done)](auto outputs) mutable {
              done(ResponseOf(*callable->graph, std::move(outputs)));
            });
}

void CallableTable::Release(int64_t handle) {
  Callables::node_type released;  // Deregistered after the lock is released.
  MutexLock lock(mu_);
  released = callables_.extract(handle);
}

void CallableTable::Clear() {
  Callables released;
  MutexLock lock(mu_);
  released.swap(callables_);
}

}  // namespace tensord
