#include "tensord/runtime/master/run_many_graphs.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/platform/batch.h"
#include "tensord/runtime/core/status_truncation.h"

namespace tensord {
namespace {

class FanOut : public std::enable_shared_from_this<FanOut> {
 public:
  FanOut(absl::Span<const GraphCall> calls, OnDerivedError on_derived, Timer& timer,
         absl::Duration log_period, Done done)
      : calls_(calls),
        on_derived_(on_derived),
        timer_(timer),
        log_period_(log_period),
        done_(std::move(done)),
        pending_(calls.size()),
        answered_(calls.size()) {}

  void Start(const Cancellation& cancellation) {
    on_cancel_ = cancellation.OnCancel([weak = weak_from_this()](const absl::Status& why) {
      if (const auto self = weak.lock()) self->Fail(why, /*is_root=*/true);
    });
    const BatchScope batch;
    for (size_t i = 0; i < calls_.size(); ++i) {
      const GraphCall& call = calls_[i];
      call.task->worker->RunGraph(options_, *call.request, *call.response,
                                  [self = shared_from_this(), i](const absl::Status& status) {
                                    self->OnAnswer(i, status);
                                  });
    }
  }

 private:
  void OnAnswer(size_t index, const absl::Status& call_status) {
    if (calls_[index].has_answered != nullptr) *calls_[index].has_answered = true;
    absl::Status status = BodyStatus(calls_[index].response->fields());
    status.Update(call_status);
    if (!status.ok()) Fail(calls_[index].task->Attribute(status), !IsDerived(status));
    {
      MutexLock lock(mu_);
      answered_[index] = true;
      any_failed_ |= !status.ok();
      if (--pending_ > 0) return;
      // A cancellation that came too late to stop any partition changed nothing.
      status = any_failed_ ? failure_ : absl::OkStatus();
      stuck_log_ = {};
    }
    std::exchange(done_, nullptr)(std::move(status));
  }

  void Fail(const absl::Status& status, bool is_root) {
    {
      MutexLock lock(mu_);
      if (pending_ == 0 || has_root_) return;
      if (failure_.ok()) {
        stuck_log_ = timer_.Every(log_period_, [weak = weak_from_this()] {
          if (const auto self = weak.lock()) self->LogSilentWorkers();
        });
      }
      if (failure_.ok() || is_root) failure_ = status;
      has_root_ = is_root;
    }
    if (is_root || on_derived_ == OnDerivedError::kCancel) {
      options_.cancellation.Cancel(AsDerived(Cancelled("The step has ended elsewhere")));
    }
  }

  void LogSilentWorkers() {
    MutexLock lock(mu_);
    if (pending_ == 0) return;
    waited_ += log_period_;
    LOG(ERROR) << "RunStep still blocked after " << absl::ToInt64Seconds(waited_)
               << " seconds. Failed with error status: "
               << absl::CEscape(Truncated(failure_).ToString());
    for (size_t i = 0; i < calls_.size(); ++i) {
      LOG_IF(ERROR, !answered_[i])
          << "- No response from RunGraph call to worker: " << calls_[i].task->name;
    }
  }

  const absl::Span<const GraphCall> calls_;
  const OnDerivedError on_derived_;
  Timer& timer_;
  const absl::Duration log_period_;
  const CallOptions options_;
  Done done_;
  Cancellation::Subscription on_cancel_;

  Mutex mu_;
  size_t pending_ ABSL_GUARDED_BY(mu_);
  std::vector<bool> answered_ ABSL_GUARDED_BY(mu_);
  bool any_failed_ ABSL_GUARDED_BY(mu_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mu_);
  bool has_root_ ABSL_GUARDED_BY(mu_) = false;
  Timer::Alarm stuck_log_ ABSL_GUARDED_BY(mu_);
  absl::Duration waited_ ABSL_GUARDED_BY(mu_);
};

}  // namespace

void RunManyGraphs(absl::Span<const GraphCall> calls, const Cancellation& cancellation,
                   OnDerivedError on_derived, Timer& timer, absl::Duration log_period, Done done) {
  if (calls.empty() || cancellation.cancelled()) return done(cancellation.status());
  std::make_shared<FanOut>(calls, on_derived, timer, log_period, std::move(done))
      ->Start(cancellation);
}

}  // namespace tensord
