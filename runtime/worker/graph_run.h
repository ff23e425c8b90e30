#ifndef TENSORD_RUNTIME_WORKER_GRAPH_RUN_H_
#define TENSORD_RUNTIME_WORKER_GRAPH_RUN_H_

#include <memory>
#include <optional>
#include <vector>

#include "tensord/platform/completion.h"
#include "tensord/runtime/core/call_options.h"
#include "tensord/runtime/core/message_wrappers.h"
#include "tensord/runtime/worker/worker_session.h"

namespace tensord {

// One step of one registered graph, served by one RunGraph call or by several partial ones.
// Thread-safe.
class GraphRun : public std::enable_shared_from_this<GraphRun> {
 public:
  // `first` is the step's first request, whose options hold throughout. `ticket` is kept to the
  // end.
  GraphRun(InFlight::Ticket ticket, std::shared_ptr<WorkerSession> session,
           std::shared_ptr<const RegisteredGraph> graph, const tensorflow::RunGraphRequest& first,
           std::shared_ptr<TensorLink> caller);

  // Any call's failure or cancellation fails the step.
  const Cancellation& cancellation() const { return rendezvous_.cancellation(); }

  // The messages must last until `done` is called.
  void Serve(const CallOptions& options, const RunGraphRequestWrapper& request,
             RunGraphResponseWrapper& response, Done done);

 private:
  void ServeWhole(const RunGraphRequestWrapper& request, RunGraphResponseWrapper& response,
                  Done done);
  void ServePart(const RunGraphRequestWrapper& request, RunGraphResponseWrapper& response,
                 Done done);

  absl::Status Feed(const RunGraphRequestWrapper& request);
  absl::Status TakeFetches(const RunGraphRequestWrapper& request,
                           RunGraphResponseWrapper& response);
  // Starts the executor unless it has started. `ended`, which may be null, gets its outcome.
  void Execute(Done ended);
  void OnExecuted(const absl::Status& status);
  void Report(tensorflow::RunGraphResponse& response);

  const InFlight::Ticket ticket_;
  const std::shared_ptr<WorkerSession> session_;
  const std::shared_ptr<const RegisteredGraph> graph_;
  const tensorflow::ExecutorOpts recording_;
  const std::unique_ptr<Collectives> collectives_;  // Null if the session's serve as they are.
  RemoteRendezvous rendezvous_;
  // The executor writes these, and they are read once it has ended.
  tensorflow::StepStats timeline_;
  tensorflow::CostGraphDef costs_;

  Mutex mu_;
  bool started_ ABSL_GUARDED_BY(mu_) = false;
  std::optional<absl::Status> outcome_ ABSL_GUARDED_BY(mu_);
  std::vector<Done> awaiting_outcome_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_GRAPH_RUN_H_
