#ifndef TENSORD_RUNTIME_MASTER_MASTER_STEP_H_
#define TENSORD_RUNTIME_MASTER_MASTER_STEP_H_

#include <memory>
#include <optional>
#include <vector>

#include "tensord/runtime/core/master_interface.h"
#include "tensord/runtime/master/client_graph.h"
#include "tensord/runtime/master/run_many_graphs.h"
#include "tensord/runtime/master/step_recording.h"

namespace tensord {

// Tensors are in the positions of the graph's signature; a fetch is in the first that names it.
struct StepInputs {
  std::vector<Tensor> feeds;  // In a partial run, those that do not come now have no value.
  std::vector<bool> fetches;  // Which to give now. Empty means all.
  bool is_last = true;
};

// One step of a client graph on all its tasks. Once destroyed, it leaves nothing on any of them.
class MasterStep : public std::enable_shared_from_this<MasterStep> {
 public:
  // `ticket` is from the session's `work`.
  MasterStep(std::shared_ptr<const ClientGraph> graph, InFlight::Ticket ticket);
  MasterStep(const MasterStep&) = delete;
  MasterStep& operator=(const MasterStep&) = delete;
  ~MasterStep();

  const ClientGraph& graph() const { return *graph_; }

  // Call it once, or for a partial run until `is_last` or an error. Such calls may overlap. The
  // first call's options hold for the whole step, and must last until its `done` is called.
  void Run(const Cancellation& cancellation, const tensorflow::RunOptions& options,
           StepInputs inputs, DoneWith<StepOutputs> done);

 private:
  // One call of Run.
  struct Exchange {
    Cancellation cancellation;
    StepInputs inputs;
    DoneWith<StepOutputs> done;
    std::vector<GraphCall> calls;
  };

  void Begin(const tensorflow::RunOptions& options, const Cancellation& cancellation);
  void BeginAttempt(const tensorflow::RunOptions& options);
  void BeginAs(StepId id, const tensorflow::RunOptions& options);
  void OnBegun(const absl::Status& status);

  void Send(std::unique_ptr<Exchange> exchange);
  absl::StatusOr<GraphCall> CallFor(const ClientGraph::Partition& partition,
                                    const StepInputs& inputs) const;
  void OnAnswered(std::unique_ptr<Exchange> exchange, const absl::Status& status);
  absl::StatusOr<StepOutputs> Gather(const Exchange& exchange);

  // Tells the tasks that need it to drop the step. Later calls do nothing.
  void CleanUp(bool succeeded, Done done = nullptr);
  // Frees the step's place in its key's sequence, if it has one.
  void Retire(bool succeeded) const;

  const InFlight::Ticket ticket_;
  const std::shared_ptr<const ClientGraph> graph_;
  // Set while beginning.
  std::optional<StepId> id_;
  std::optional<tensorflow::TensordAttempt> attempt_;
  std::optional<StepRecording> recording_;

  Mutex mu_;
  std::optional<absl::Status> begun_ ABSL_GUARDED_BY(mu_);
  std::vector<std::unique_ptr<Exchange>> awaiting_begin_ ABSL_GUARDED_BY(mu_);
  std::vector<bool> needs_cleanup_ ABSL_GUARDED_BY(mu_);  // For each partition.
  bool cleaned_up_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_MASTER_STEP_H_
