#ifndef TENSORD_RUNTIME_MASTER_PARTIAL_RUN_H_
#define TENSORD_RUNTIME_MASTER_PARTIAL_RUN_H_

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/core/master_interface.h"
#include "tensord/runtime/master/step_recording.h"
#include "tensord/runtime/step/partitioned_step.h"

namespace tensord {

// A step whose declared feeds and fetches come and go over several RunStep calls, each at most
// once. Thread-safe.
class PartialRun : public std::enable_shared_from_this<PartialRun> {
 public:
  // `ticket` is from the session's `work`.
  PartialRun(std::shared_ptr<const ClientGraph> graph, InFlight::Ticket ticket);

  // One RunStep call's share. Positions are those of the graph's signature.
  struct Part {
    std::vector<Tensor> feeds;  // Those that do not come now have no value.
    std::vector<bool> wanted;   // By fetch. Of those that name one tensor, only the first is set.
    std::vector<int> fetches;   // As the request lists them.
    bool is_last = false;
  };

  // Checks the request against what has come before. A refusal changes nothing.
  absl::StatusOr<Part> Admit(const RunStepRequestWrapper& request);

  // Call it for each admitted part, until the last or an error. Calls may overlap. The first call's
  // options hold for the whole step.
  void Run(const Cancellation& cancellation, const tensorflow::RunOptions& options, Part part,
           DoneWith<StepOutputs> done);

  const ClientGraph& graph() const { return *graph_; }

 private:
  using Positions = absl::flat_hash_map<std::string_view, int>;

  absl::Status AdmitFeeds(const RunStepRequestWrapper& request, Part& part) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status AdmitFetches(const tensorflow::RunStepRequest& request, Part& part) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  struct Call;
  void Begin(const tensorflow::RunOptions& options);
  void Send(const std::shared_ptr<Call>& call);
  void AskForRootError(const std::shared_ptr<Call>& call, const absl::Status& derived, Done done);
  void End(Call& call, absl::Status status);

  const InFlight::Ticket ticket_;
  const std::shared_ptr<const ClientGraph> graph_;
  Positions feeds_;
  Positions fetches_;
  // Set by the first call, before `has_begun_`.
  std::optional<PartitionedStep> step_;
  std::optional<StepRecording> recording_;

  Mutex mu_;
  std::vector<bool> fed_ ABSL_GUARDED_BY(mu_);
  std::vector<bool> fetched_ ABSL_GUARDED_BY(mu_);
  std::vector<std::shared_ptr<Call>> awaiting_begin_ ABSL_GUARDED_BY(mu_);
  bool has_begun_ ABSL_GUARDED_BY(mu_) = false;
  bool has_ended_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_PARTIAL_RUN_H_
