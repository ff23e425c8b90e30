#include "tensord/runtime/master/callable_table.h"

#include "tensord/runtime/master/master_step.h"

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
  if (session_->closing.cancelled()) return session_->Closed();
  if (handle < 0 || handle >= next_handle_) {
    return InvalidArgument("No such callable handle: ", handle);
  }
  return InvalidArgument("Attempted to run callable after handle was released: ", handle);
}

void CallableTable::Run(const CallOptions& options, int64_t handle, std::vector<Tensor> feeds,
                        DoneWith<StepOutputs> done) {
  const auto found = Find(handle);
  if (!found.ok()) return done(found.status());
  const std::shared_ptr<const Callable>& callable = *found;
  if (const size_t wanted = callable->graph->signature().feeds.size(); feeds.size() != wanted) {
    return done(
        InvalidArgument("The callable takes ", wanted, " feeds, but was given ", feeds.size()));
  }
  const auto call = session_->BeginCall(options, callable->options);
  if (!call.ok()) return done(call.status());
  RunMasterStep(callable->graph, **call, callable->options, std::move(feeds),
                [call = *call, callable, done = std::move(done)](auto outputs) mutable {
                  done(std::move(outputs));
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
