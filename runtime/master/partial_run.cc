#include "tensord/runtime/master/partial_run.h"

#include <string>
#include <utility>

namespace tensord {

PartialRun::PartialRun(std::shared_ptr<MasterStep> step) : step_(std::move(step)) {
  const ClientGraph& graph = step_->graph();
  const StepSignature& signature = graph.signature();
  fed_.resize(signature.feeds.size());
  fetched_.resize(signature.fetches.size());
  remaining_ = fed_.size();
  for (int i = 0; i < fed_.size(); ++i) feeds_[signature.feeds[i]] = i;
  for (int i = 0; i < fetched_.size(); ++i) {
    fetches_[signature.fetches[i]] = i;
    if (graph.first_fetch(i) == i) ++remaining_;
  }
}

absl::StatusOr<PartialRun::Part> PartialRun::Admit(const RunStepRequestWrapper& request) {
  if (request.fields().options().experimental().collective_graph_key() != 0 ||
      step_->graph().collective_graph_key() != 0) {
    return InvalidArgument("PartialRun does not support Collective ops.");
  }
  if (!request.fields().options().debug_options().debug_tensor_watch_opts().empty()) {
    return InvalidArgument("A partial run cannot watch tensors: its graph is fixed at its setup.");
  }
  Part part;
  MutexLock lock(mu_);
  RETURN_IF_ERROR(AdmitFeeds(request, part));
  RETURN_IF_ERROR(AdmitFetches(request.fields(), part));

  for (size_t i = 0; i < fed_.size(); ++i) {
    if (!part.inputs.feeds[i].has_value()) continue;
    fed_[i] = true;
    --remaining_;
  }
  for (size_t i = 0; i < fetched_.size(); ++i) {
    if (!part.inputs.fetches[i]) continue;
    fetched_[i] = true;
    --remaining_;
  }
  part.inputs.is_last = remaining_ == 0;
  return part;
}

absl::Status PartialRun::AdmitFeeds(const RunStepRequestWrapper& request, Part& part) const {
  part.inputs.feeds.resize(fed_.size());
  for (int i = 0; i < request.num_tensors(); ++i) {
    const std::string& name = request.tensor_name(i);
    const auto declared = feeds_.find(name);
    if (declared == feeds_.end()) {
      return InvalidArgument("The feed ", name, " was not specified in partial_run_setup.");
    }
    Tensor& value = part.inputs.feeds[declared->second];
    if (fed_[declared->second] || value.has_value()) {
      return InvalidArgument("The feed ", name, " has already been fed.");
    }
    ASSIGN_OR_RETURN(value, request.tensor(i));
    RETURN_IF_ERROR(step_->graph().CheckFeed(declared->second, value));
  }
  return absl::OkStatus();
}

absl::Status PartialRun::AdmitFetches(const tensorflow::RunStepRequest& request, Part& part) const {
  const ClientGraph& graph = step_->graph();
  part.inputs.fetches.resize(fetched_.size());
  std::vector<bool> listed(fetched_.size());
  for (const std::string& name : request.fetch()) {
    const auto declared = fetches_.find(name);
    if (declared == fetches_.end()) {
      return InvalidArgument("The fetch ", name, " was not specified in partial_run_setup.");
    }
    const int first = graph.first_fetch(declared->second);
    if (fetched_[first]) return InvalidArgument("The fetch ", name, " has already been fetched.");
    for (const int feed : graph.feeds_needed(first)) {
      if (fed_[feed] || part.inputs.feeds[feed].has_value()) continue;
      return InvalidArgument("Fetch ", graph.signature().feeds[feed],
                             " can't be computed from the feeds that have been fed so far.");
    }
    part.inputs.fetches[first] = true;
    if (!listed[declared->second]) part.fetches.push_back(declared->second);
    listed[declared->second] = true;
  }
  return absl::OkStatus();
}

}  // namespace tensord
