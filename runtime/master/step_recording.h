#ifndef TENSORD_RUNTIME_MASTER_STEP_RECORDING_H_
#define TENSORD_RUNTIME_MASTER_STEP_RECORDING_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "tensord/runtime/master/client_graph.h"

namespace tensord {

// What one step records beside its results: a timeline, transfers, costs, partition graphs. It asks
// the workers for them and gathers the answers. For one thread at a time.
class StepRecording {
 public:
  // `graph` must outlive this object. `ticket` is from its session's `work`.
  StepRecording(const ClientGraph& graph, InFlight::Ticket ticket, StepId step, int64_t run_number,
                const tensorflow::RunOptions& options);
  StepRecording(const StepRecording&) = delete;
  StepRecording& operator=(const StepRecording&) = delete;
  ~StepRecording() { StopRpcLogs(); }

  // Whether it records anything. If not, nothing else need be called.
  bool active() const { return exec_opts_.ByteSizeLong() > 0; }
  const tensorflow::ExecutorOpts& exec_opts() const { return exec_opts_; }

  // Before the first RunGraph. A worker that cannot log is no error.
  void Start(Done done);
  // For each RunGraph.
  void Take(tensorflow::RunGraphResponse& response);
  // After the last, if the step succeeded.
  void Finish(DoneWith<tensorflow::RunMetadata> done);

 private:
  using Logs = std::vector<tensorflow::LoggingResponse>;

  // The answers of workers that fail are empty.
  void AskAll(const tensorflow::LoggingRequest& request, absl::AnyInvocable<void(Logs&)> done);
  void StopRpcLogs();
  void Merge(tensorflow::StepStats& stats);

  const ClientGraph& graph_;
  const InFlight::Ticket ticket_;
  const StepId step_;
  const bool client_traces_;
  const std::unique_ptr<ProfileHandler> handler_;
  tensorflow::ExecutorOpts exec_opts_;
  bool rpc_logs_on_ = false;
  absl::Time start_;
  tensorflow::RunMetadata metadata_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_STEP_RECORDING_H_
