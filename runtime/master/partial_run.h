#ifndef TENSORD_RUNTIME_MASTER_PARTIAL_RUN_H_
#define TENSORD_RUNTIME_MASTER_PARTIAL_RUN_H_

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/runtime/master/master_step.h"

namespace tensord {

// A step whose declared feeds and fetches come and go over several RunStep calls, each at most
// once. Thread-safe.
class PartialRun {
 public:
  explicit PartialRun(std::shared_ptr<MasterStep> step);

  // One call's share. `fetches` are positions in the signature.
  struct Part {
    StepInputs inputs;
    std::vector<int> fetches;
  };

  // Checks the request against what has come before. A refusal changes nothing.
  absl::StatusOr<Part> Admit(const RunStepRequestWrapper& request);

  MasterStep& step() const { return *step_; }

 private:
  using Positions = absl::flat_hash_map<std::string_view, int>;

  absl::Status AdmitFeeds(const RunStepRequestWrapper& request, Part& part) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status AdmitFetches(const tensorflow::RunStepRequest& request, Part& part) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const std::shared_ptr<MasterStep> step_;
  Positions feeds_;
  Positions fetches_;

  Mutex mu_;
  std::vector<bool> fed_ ABSL_GUARDED_BY(mu_);
  std::vector<bool> fetched_ ABSL_GUARDED_BY(mu_);
  size_t remaining_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_PARTIAL_RUN_H_
