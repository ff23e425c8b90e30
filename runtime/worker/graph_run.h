#ifndef TENSORD_RUNTIME_WORKER_GRAPH_RUN_H_
#define TENSORD_RUNTIME_WORKER_GRAPH_RUN_H_

#include <memory>
#include <optional>
#include <string>

#include "tensord/lib/executor/run_suspender.h"
#include "tensord/platform/completion.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/core/message_wrappers.h"
#include "tensord/runtime/worker/worker_session.h"

namespace tensord {

// One step of one registered graph. Thread-safe.
class GraphRun : public std::enable_shared_from_this<GraphRun> {
 public:
  // `first` is the step's first request, whose options hold throughout. `ticket` is kept to the
  // end.
  GraphRun(InFlight::Ticket ticket, std::shared_ptr<WorkerSession> session,
           std::shared_ptr<const RegisteredGraph> graph, const tensorflow::RunGraphRequest& first,
           std::shared_ptr<TensorLink> caller);

  // Any call's failure or cancellation fails the step.
  const Cancellation& cancellation() const { return rendezvous_.cancellation(); }

  // Before it is served. It goes on from `earlier`, if there is one, and keeps `listing` to its
  // end.
  void AllowSuspension(std::shared_ptr<void> listing, std::optional<SuspendedRun> earlier);
  RunSuspender& suspender() { return suspender_; }
  RemoteRendezvous& rendezvous() { return rendezvous_; }

  // Runs the whole step for one RunGraph call. The messages must last until `done` is called.
  void Serve(const CallOptions& options, const RunGraphRequestWrapper& request,
             RunGraphResponseWrapper& response, Done done);

  // The stages of Serve, for a partial run, which spreads them over its calls.
  absl::Status Feed(const RunGraphRequestWrapper& request);
  // Call it once. `done` must keep this object alive.
  void Execute(Done done);
  // `key` must last until `done` is called.
  void AwaitFetch(const std::string& key, DoneWith<Tensor> done);
  StepTable& table() const { return rendezvous_.table(); }
  // After the step has succeeded.
  void Finish(bool may_clean_up, tensorflow::RunGraphResponse& response);

 private:
  absl::Status TakeFetches(const RunGraphRequestWrapper& request,
                           RunGraphResponseWrapper& response);

  const InFlight::Ticket ticket_;
  const std::shared_ptr<WorkerSession> session_;
  const std::shared_ptr<const RegisteredGraph> graph_;
  const tensorflow::ExecutorOpts recording_;
  const std::unique_ptr<Collectives> collectives_;  // Null if the session's serve as they are.
  std::optional<std::shared_ptr<void>> listing_;
  bool is_resumed_ = false;
  RunSuspender suspender_;
  RemoteRendezvous rendezvous_;
  // The executor writes these, and they are read once it has ended.
  tensorflow::StepStats timeline_;
  tensorflow::CostGraphDef costs_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_GRAPH_RUN_H_
