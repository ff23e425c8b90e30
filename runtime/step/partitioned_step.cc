#include "tensord/runtime/step/partitioned_step.h"

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/runtime/core/request_id.h"

namespace tensord {

absl::StatusOr<std::vector<GraphCall>> PartitionedStep::NewCalls(
    absl::Span<const Tensor> feeds, const std::vector<bool>& wanted) const {
  std::vector<GraphCall> calls;
  calls.reserve(partitions_.size());
  for (const auto& partition : partitions_) {
    calls.emplace_back().task = partition->task.get();
    RunGraphRequestWrapper& request = calls.back().request;
    tensorflow::RunGraphRequest& fields = request.mutable_fields();
    fields.MergeFrom(partition->run_fields);
    fields.set_step_id(id_);
    fields.set_request_id(NewRequestId());
    for (const StepGraph::Endpoint& fetch : partition->fetches) {
      if (wanted.empty() || wanted[fetch.index]) fields.add_recv_key(fetch.key);
    }
    for (const StepGraph::Endpoint& feed : partition->feeds) {
      const Tensor& value = feeds[feed.index];
      if (value.has_value()) RETURN_IF_ERROR(request.AddTensor(feed.key, value));
    }
  }
  return calls;
}

absl::Status PartitionedStep::ReadFetches(absl::Span<const GraphCall> calls,
                                          std::vector<Tensor>& fetches,
                                          const std::vector<bool>& wanted) const {
  for (size_t i = 0; i < calls.size(); ++i) {
    absl::flat_hash_map<std::string_view, size_t> awaited;
    for (const StepGraph::Endpoint& fetch : partitions_[i]->fetches) {
      if (wanted.empty() || wanted[fetch.index]) awaited.emplace(fetch.key, fetch.index);
    }
    const RunGraphResponseWrapper& response = calls[i].response;
    for (int j = 0; j < response.num_tensors(); ++j) {
      const auto fetch = awaited.extract(response.tensor_name(j));
      if (!fetch) return Internal("Unexpected fetch key: ", response.tensor_name(j));
      if (fetch.mapped() >= fetches.size()) fetches.resize(fetch.mapped() + 1);
      ASSIGN_OR_RETURN(fetches[fetch.mapped()], response.tensor(j));
    }
    if (awaited.empty()) continue;
    ASSIGN_OR_RETURN(const auto missing, ParseRendezvousKey(awaited.begin()->first));
    return Internal("Worker did not return a value for fetch: ", missing.first.tensor_name());
  }
  return absl::OkStatus();
}

void PartitionedStep::CleanUp(absl::Span<const GraphCall> last_calls, Done done) {
  std::vector<const ClusterTask*> tasks;
  const bool is_first = !is_cleaned_up_.exchange(true);
  for (size_t i = 0; is_first && i < partitions_.size(); ++i) {
    if (last_calls.empty() || !last_calls[i].response.fields().tensord_cleaned_up()) {
      tasks.push_back(partitions_[i]->task.get());
    }
  }
  if (tasks.empty()) {
    if (done) done(absl::OkStatus());
    return;
  }
  CallOptions options;
  options.timeout = kCleanupTimeout;
  options.one_way = done == nullptr;
  tensorflow::CleanupGraphRequest request;
  request.set_step_id(id_);
  const auto clean_up = [&](size_t i, Done ended) {
    tasks[i]->worker->CleanupGraph(
        options, request,
        [task = tasks[i]->name, ended = std::move(ended)](const auto& response) mutable {
          LOG_IF_EVERY_N_SEC(INFO, !response.ok(), 10)
              << "CleanupGraph failed on " << absl::CEscape(task) << ": "
              << absl::CEscape(response.status().ToString());
          ended(absl::OkStatus());
        });
  };
  ForEachAsync(tasks.size(), clean_up,
               [ticket = ticket_, done = std::move(done)](const absl::Status& ok) mutable {
                 if (done) done(ok);
               });
}

}  // namespace tensord
