#include "tensord/runtime/step/run_many_graphs.h"

#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/lib/executor/trace_recording.h"
#include "tensord/platform/batch.h"
#include "tensord/platform/monotonic_clock.h"
#include "tensord/runtime/core/restarting_peer.h"
#include "tensord/runtime/core/status_truncation.h"

namespace tensord {
namespace {

class FanOut : public std::enable_shared_from_this<FanOut> {
 public:
  FanOut(const TaskEnv& env, absl::Span<GraphCall> calls, FanOutOptions options, Done done)
      : calls_(calls),
        options_(std::move(options)),
        pool_(env.pool),
        timer_(env.timer),
        log_period_(env.stuck_step_log_period),
        done_(std::move(done)),
        pending_(calls.size() + (options_.local ? 1 : 0)),
        answered_(pending_) {}

  void Start() {
    on_cancel_ = options_.cancellation.OnCancel([weak = weak_from_this()](const absl::Status& why) {
      if (const auto self = weak.lock()) self->Fail(why, /*is_root=*/true);
    });
    const BatchScope batch;
    for (size_t i = 0; i < calls_.size(); ++i) {
      GraphCall& call = calls_[i];
      call.task->worker->RunGraph(call_options_, call.request, call.response,
                                  [self = shared_from_this(), i](const absl::Status& status) {
                                    absl::Status outcome =
                                        BodyStatus(self->calls_[i].response.fields());
                                    outcome.Update(status);
                                    self->OnAnswer(i, self->calls_[i].task->Attribute(outcome));
                                  });
    }
    if (!options_.local) return;
    options_.local(call_options_.cancellation,
                   [self = shared_from_this()](const absl::Status& status) {
                     self->OnAnswer(self->calls_.size(), status);
                   });
  }

 private:
  void OnAnswer(size_t index, absl::Status status) {
    if (options_.tracked != nullptr) options_.tracked->has_answered(index) = true;
    if (const auto trace = TraceRecording::Of(pool_); trace != nullptr && index < calls_.size()) {
      const StepId step = calls_[index].request.fields().step_id();
      trace->Add({Trace::Activity::kAwaitPartition, step, begun_nanos_, MonotonicNanos()},
                 calls_[index].task->name);
    }
    if (!status.ok()) Fail(status, !IsDerived(status));
    if (status.ok() && index < calls_.size()) FailIfKilled(calls_[index]);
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

  // A partition that has ended may have left tensors, which the task's successor would never send.
  void FailIfKilled(const GraphCall& call) {
    if (call.response.fields().tensord_cleaned_up()) return;
    RestartingPeer* const peer = call.task->worker->restarts();
    if (peer == nullptr) return;
    Cancellation::Subscription subscription = peer->EndOfLife().OnCancel(
        [weak = weak_from_this(), name = call.task->name](const absl::Status& why) {
          const auto self = weak.lock();
          if (self) self->Fail(ClusterTask{name}.Attribute(why), /*is_root=*/true);
        });
    MutexLock lock(mu_);
    on_kills_.push_back(std::move(subscription));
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
    if (is_root || options_.cancel_on_derived_status) {
      call_options_.cancellation.Cancel(AsDerived(Cancelled("The step has ended elsewhere")));
    }
  }

  void LogSilentWorkers() {
    MutexLock lock(mu_);
    if (pending_ == 0) return;
    waited_ += log_period_;
    LOG(ERROR) << "RunStep still blocked after " << absl::ToInt64Seconds(waited_)
               << " seconds. Failed with error status: "
               << absl::CEscape(Truncated(failure_).ToString());
    for (size_t i = 0; i < answered_.size(); ++i) {
      const std::string_view task = i < calls_.size() ? calls_[i].task->name : options_.local_task;
      LOG_IF(ERROR, !answered_[i]) << "- No response from RunGraph call to worker: " << task;
    }
  }

  const absl::Span<GraphCall> calls_;
  FanOutOptions options_;
  const ThreadPool& pool_;
  const int64_t begun_nanos_ = TraceRecording::IsAnyOn() ? MonotonicNanos() : 0;
  Timer& timer_;
  const absl::Duration log_period_;
  const CallOptions call_options_;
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
  std::vector<Cancellation::Subscription> on_kills_ ABSL_GUARDED_BY(mu_);
};

}  // namespace

void RunManyGraphs(const TaskEnv& env, absl::Span<GraphCall> calls, FanOutOptions options,
                   Done done) {
  if ((calls.empty() && !options.local) || options.cancellation.cancelled()) {
    return done(options.cancellation.status());
  }
  std::make_shared<FanOut>(env, calls, std::move(options), std::move(done))->Start();
}

}  // namespace tensord
