#include "tensord/runtime/worker/partial_run_mgr.h"

#include <utility>
#include <vector>

namespace tensord {

void PartialRunMgr::Joined::Serve(const CallOptions& options, const RunGraphRequestWrapper& request,
                                  RunGraphResponseWrapper& response, Done done) const {
  const auto& keys = request.fields().recv_key();
  const bool is_last = request.fields().is_last_partial_run();
  auto values = std::make_shared<std::vector<Tensor>>(keys.size());
  Done finish = [kept = run, &keys, is_last, values, &response,
                 propagation = options.cancellation.Propagate(run->cancellation()),
                 done = std::move(done)](absl::Status status) mutable {
    propagation = {};
    for (int i = 0; status.ok() && i < keys.size(); ++i)
      status = response.AddTensor(keys[i], (*values)[i]);
    if (!status.ok()) kept->cancellation().Cancel(status);
    if (status.ok() && is_last) kept->Finish(/*may_clean_up=*/false, response.mutable_fields());
    done(status);
  };
  if (const absl::Status fed = run->Feed(request); !fed.ok()) return finish(fed);
  // The last call awaits the executor's success as one more tensor. A failure cancels the table.
  static constexpr TensorKey kEnd = {0, {UINT64_MAX, -1}};
  const auto await = [&](size_t i, Done arrived) {
    auto keep = [values, i,
                 arrived = std::move(arrived)](const absl::StatusOr<Tensor>& value) mutable {
      if (value.ok() && i < values->size()) (*values)[i] = *value;
      arrived(value.status());
    };
    if (i < values->size()) return run->AwaitFetch(keys[static_cast<int>(i)], std::move(keep));
    if (is_first) {
      run->Execute([kept = run](const absl::Status& status) {
        if (status.ok()) kept->table().Send(kEnd, Tensor()).IgnoreError();
      });
    }
    if (is_last) return run->table().Recv(kEnd, std::move(keep));
    run->cancellation().cancelled() ? keep(run->cancellation().status()) : keep(Tensor());
  };
  ForEachAsync(values->size() + 1, await, std::move(finish));
}

PartialRunMgr::Joined PartialRunMgr::Join(StepId step,
                                          absl::FunctionRef<std::shared_ptr<GraphRun>()> create) {
  Joined joined;
  {
    MutexLock lock(mu_);
    std::shared_ptr<GraphRun>& known = runs_[step].run;
    joined.is_first = known == nullptr;
    if (joined.is_first) known = create();
    joined.run = known;
  }
  Cancellation::Subscription subscription = joined.run->cancellation().OnCancel(
      [this, step](const absl::Status& /*why*/) { Forget(step); });
  MutexLock lock(mu_);
  if (const auto entry = runs_.find(step); entry != runs_.end()) {
    std::swap(entry->second.forget_on_cancel, subscription);
  }
  return joined;
}

bool PartialRunMgr::Contains(StepId step) {
  MutexLock lock(mu_);
  return runs_.contains(step);
}

void PartialRunMgr::Forget(StepId step) {
  Runs::node_type removed;  // Destroyed after the lock is released.
  MutexLock lock(mu_);
  removed = runs_.extract(step);
}

}  // namespace tensord
