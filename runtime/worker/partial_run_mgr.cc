#include "tensord/runtime/worker/partial_run_mgr.h"

#include <utility>

namespace tensord {

void PartialGraphRun::Serve(const CallOptions& options, const RunGraphRequestWrapper& request,
                            RunGraphResponseWrapper& response, Done done) {
  const auto& keys = request.fields().recv_key();
  const bool is_last = request.fields().is_last_partial_run();
  auto values = std::make_shared<std::vector<Tensor>>(keys.size());
  Done finish = [self = shared_from_this(), &keys, is_last, values, &response,
                 propagation = options.cancellation.Propagate(cancellation()),
                 done = std::move(done)](absl::Status status) mutable {
    propagation = {};
    for (int i = 0; status.ok() && i < keys.size(); ++i)
      status = response.AddTensor(keys[i], (*values)[i]);
    if (!status.ok()) self->cancellation().Cancel(status);
    if (status.ok() && is_last)
      self->run_->Finish(/*may_clean_up=*/false, response.mutable_fields());
    done(status);
  };
  if (const absl::Status fed = run_->Feed(request); !fed.ok()) return finish(fed);
  const auto await = [&](size_t i, Done arrived) {
    if (i == values->size()) {
      if (is_last) return Execute(std::move(arrived));
      Execute(nullptr);
      return arrived(cancellation().status());
    }
    run_->AwaitFetch(keys[static_cast<int>(i)], [values, i, arrived = std::move(arrived)](
                                                    const absl::StatusOr<Tensor>& value) mutable {
      if (value.ok()) (*values)[i] = *value;
      arrived(value.status());
    });
  };
  ForEachAsync(values->size() + 1, await, std::move(finish));
}

void PartialGraphRun::Execute(Done ended) {
  std::optional<absl::Status> outcome;
  bool started = false;
  {
    MutexLock lock(mu_);
    outcome = outcome_;
    started = std::exchange(started_, true);
    if (ended && !outcome) awaiting_outcome_.push_back(std::exchange(ended, nullptr));
  }
  if (ended && outcome) ended(*outcome);
  if (started) return;
  run_->Execute([self = shared_from_this()](const absl::Status& status) {
    std::vector<Done> waiting;
    {
      MutexLock lock(self->mu_);
      self->outcome_ = status;
      waiting.swap(self->awaiting_outcome_);
    }
    for (Done& each : waiting) each(status);
  });
}

std::shared_ptr<PartialGraphRun> PartialRunMgr::Join(
    StepId step, absl::FunctionRef<std::shared_ptr<GraphRun>()> create) {
  std::shared_ptr<PartialGraphRun> run;
  {
    MutexLock lock(mu_);
    std::shared_ptr<PartialGraphRun>& known = runs_[step].run;
    if (!known) known = std::make_shared<PartialGraphRun>(create());
    run = known;
  }
  Cancellation::Subscription subscription =
      run->cancellation().OnCancel([this, step](const absl::Status& /*why*/) { Forget(step); });
  MutexLock lock(mu_);
  if (const auto entry = runs_.find(step); entry != runs_.end()) {
    std::swap(entry->second.forget_on_cancel, subscription);
  }
  return run;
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
