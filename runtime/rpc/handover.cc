#include "tensord/runtime/rpc/handover.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/core/shutting_down.h"
#include "tensord/runtime/net/async_wait.h"

namespace tensord {
namespace {

constexpr absl::Duration kPollPeriod = absl::Milliseconds(2);
// Steps that have all waited for this long are taken to wait for the held ones.
constexpr absl::Duration kQuietTime = absl::Milliseconds(200);
// For a peer to answer, or to take what it is sent.
constexpr absl::Duration kPeerPatience = absl::Seconds(5);
// For a step that was busy until the freeze, to come to its next wait.
constexpr absl::Duration kTimeToSettle = absl::Seconds(1);
// For the kernels of steps that have been cancelled.
constexpr absl::Duration kTimeToFail = absl::Seconds(10);
// A caller hangs up once it has read that it is to go elsewhere.
constexpr absl::Duration kTimeToHangUp = absl::Milliseconds(250);

bool PollUntil(absl::Duration timeout, absl::FunctionRef<bool()> is_so) {
  for (const Deadline deadline(timeout); !is_so(); absl::SleepFor(kPollPeriod)) {
    if (deadline.has_passed()) return false;
  }
  return true;
}

// Returns whether all that the pool had been given has run: its threads were all here at once.
bool FlushPool(ThreadPool& pool) {
  struct Meeting {
    Mutex mu;
    CondVar changed;
    int num_arrived ABSL_GUARDED_BY(mu) = 0;
    bool is_over ABSL_GUARDED_BY(mu) = false;
  };
  const auto meeting = std::make_shared<Meeting>();
  for (int i = 0; i < pool.num_threads(); ++i) {
    pool.Schedule([meeting] {
      MutexLock lock(meeting->mu);
      ++meeting->num_arrived;
      meeting->changed.NotifyAll();
      while (!meeting->is_over) meeting->changed.Wait(meeting->mu);
    });
  }
  MutexLock lock(meeting->mu);
  for (const Deadline deadline(kTimeToSettle);
       meeting->num_arrived < pool.num_threads() && !deadline.has_passed();) {
    meeting->changed.WaitFor(meeting->mu, absl::ToChronoNanoseconds(deadline.left()));
  }
  meeting->is_over = true;
  meeting->changed.NotifyAll();
  return meeting->num_arrived == pool.num_threads();
}

class Handover {
 public:
  Handover(const LeavingTask& task, absl::Duration drain_time)
      : task_(task),
        worker_(task.parts.worker),
        eager_(task.parts.eager),
        steps_(worker_.suspension()),
        drain_(drain_time) {}

  absl::StatusOr<bool> Run() {
    HoldNewWork();
    AwaitRunningSteps();
    Freeze();
    const bool is_whole = PollUntil(std::max(drain_.left(), kTimeToSettle),
                                    [&] { return task_.service.is_settled() && Suspend().ok(); });
    if (!is_whole) RETURN_IF_ERROR(FailWhatRemains());
    RETURN_IF_ERROR(task_.keeper.HandOver(suspended_));
    ReferCallers();
    return is_whole;
  }

 private:
  void HoldNewWork() {
    task_.service.Hold(GrpcService::Holding::kRefusedCalls);
    worker_.StartLeaving();
    eager_.StartLeaving();
    task_.links.Announce(link::LEAVING);
  }

  void AwaitRunningSteps() {
    std::optional<uint64_t> last_activity;
    Deadline quiet(kQuietTime);
    PollUntil(drain_.left(), [&] {
      const absl::StatusOr<uint64_t> activity = Activity();
      if (!activity.ok() || !task_.service.is_settled() || !task_.links.IsHeeded(link::LEAVING)) {
        last_activity.reset();
        return false;
      }
      if (std::exchange(last_activity, *activity) != *activity) {
        quiet = Deadline(kQuietTime);
        return false;
      }
      return quiet.has_passed() || (worker_.steps().idle() && eager_.idle());
    });
  }

  void Freeze() {
    task_.service.Hold(GrpcService::Holding::kAllUnaryCalls);
    eager_.Freeze();
    task_.links.Announce(link::FREEZING);
    PollUntil(kPeerPatience, [&] {
      steps_.StopCalling();
      return task_.links.IsHeeded(link::FREEZING);
    });
    task_.links.DropUnfrozen();
  }

  absl::StatusOr<uint64_t> Activity() {
    if (eager_.has_calls()) return Unavailable("An eager operation has not ended");
    return steps_.Check();
  }

  // A step that looks idle may have been woken by another, which has left that to the pool. So the
  // task is still only if nothing has happened across a flush of it.
  absl::Status Suspend() {
    steps_.StopCalling();
    ASSIGN_OR_RETURN(const uint64_t before, Activity());
    if (!FlushPool(task_.parts.env.pool)) return Unavailable("The task is computing");
    ASSIGN_OR_RETURN(const uint64_t after, Activity());
    if (after != before) return Unavailable("A step has gone on");
    ASSIGN_OR_RETURN(suspended_, steps_.SuspendAll());
    return absl::OkStatus();
  }

  // A call that is still open after this changes nothing that its repetition would not.
  absl::Status FailWhatRemains() {
    absl::Status status = Activity().status();
    LOG_IF(WARNING, !status.ok()) << "Not every step can be left to the successor. "
                                  << absl::CEscape(status.message());
    eager_.CancelCalls(ShuttingDown());
    PollUntil(kTimeToFail, [&] {
      steps_.CancelOthers(ShuttingDown());
      status = Suspend();
      return status.ok();
    });
    return status;
  }

  void ReferCallers() {
    task_.leave_port();
    PollUntil(kPeerPatience, [&] {
      const bool has_told_links = task_.links.AnnounceGone();
      return task_.http2.ReferCallersToSuccessor() && has_told_links;
    });
    task_.links.ReleaseLosses();
    PollUntil(kTimeToHangUp, [&] { return task_.links.empty() && !task_.http2.has_connections(); });
  }

  const LeavingTask& task_;
  Worker& worker_;
  EagerService& eager_;
  StepSuspension& steps_;
  const Deadline drain_;
  std::vector<SuspendedStep> suspended_;
};

}  // namespace

absl::StatusOr<bool> HandOverTask(const LeavingTask& task, absl::Duration drain_time) {
  return Handover(task, drain_time).Run();
}

}  // namespace tensord
