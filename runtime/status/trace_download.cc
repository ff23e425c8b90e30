#include "tensord/runtime/status/trace_download.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "tensord/lib/executor/run_probe.h"
#include "tensord/lib/executor/trace_recording.h"
#include "tensord/platform/monotonic_clock.h"
#include "tensord/runtime/core/step_tracker.h"
#include "tensord/runtime/status/chrome_trace.h"

namespace tensord {
namespace {

using Activity = Trace::Activity;

constexpr double kDefaultSeconds = 3;
constexpr double kMaxSeconds = 60;

struct TracedTask {
  std::string name;
  const ThreadPool& pool;
  const StepTracker& master_steps;
};

absl::StatusOr<absl::Duration> DurationOf(const HttpSite::Parameters& parameters) {
  double seconds = kDefaultSeconds;
  for (const auto& [name, value] : parameters) {
    if (name != "seconds" || !absl::SimpleAtod(value, &seconds) ||
        !(seconds > 0 && seconds <= kMaxSeconds)) {
      return InvalidArgument("The only parameter is seconds, a number above 0 and up to ",
                             kMaxSeconds);
    }
  }
  return absl::Seconds(seconds);
}

// A span is recorded when it ends, but those that do not end are why one looks at a stuck job.
void AddUnfinished(const TracedTask& task, TraceRecording& recording) {
  const std::vector<RunSnapshot> runs = RunProbe::Inspect(task.pool);
  const std::vector<StepSnapshot> steps = task.master_steps.Running();
  const int64_t now = MonotonicNanos();
  for (const RunSnapshot& run : runs) {
    recording.Add({Activity::kRun, run.step, now - absl::ToInt64Nanoseconds(run.age), now},
                  run.function);
    for (const RunSnapshot::Node& node : run.busy_nodes) {
      recording.Add({Activity::kBusy, run.step, node.ready_nanos, now}, node);
    }
  }
  for (const StepSnapshot& step : steps) {
    const int64_t start = now - absl::ToInt64Nanoseconds(step.age);
    for (const std::string& peer : step.awaited_tasks) {
      recording.Add({Activity::kAwaitPartition, step.id.value_or(0), start, now}, peer);
    }
  }
}

class TraceBody final : public HttpSite::Body {
 public:
  TraceBody(TracedTask task, std::shared_ptr<TraceRecording> recording, absl::Duration duration)
      : task_(std::move(task)),
        recording_(std::move(recording)),
        deadline_nanos_(MonotonicNanos() + absl::ToInt64Nanoseconds(duration)) {}
  ~TraceBody() override {
    if (!writer_) recording_->Stop();
  }

  bool IsReady() override {
    if (!writer_ && (MonotonicNanos() >= deadline_nanos_ || !recording_->is_open())) {
      AddUnfinished(task_, *recording_);
      writer_.emplace(task_.name, recording_->Stop());
    }
    return writer_.has_value();
  }
  std::string NextPiece() override { return writer_->NextPiece(); }

 private:
  const TracedTask task_;
  const std::shared_ptr<TraceRecording> recording_;
  const int64_t deadline_nanos_;
  std::optional<ChromeTraceWriter> writer_;
};

}  // namespace

HttpSite::Download TraceDownload(std::string task, const ThreadPool& pool,
                                 const StepTracker& master_steps) {
  auto start = [task = TracedTask{std::move(task), pool, master_steps},
                latest =
                    std::weak_ptr<HttpSite::Body>()](const HttpSite::Parameters& parameters) mutable
      -> absl::StatusOr<std::shared_ptr<HttpSite::Body>> {
    ASSIGN_OR_RETURN(const absl::Duration duration, DurationOf(parameters));
    if (!latest.expired()) return Unavailable("Another trace is being recorded or sent");
    ASSIGN_OR_RETURN(std::shared_ptr<TraceRecording> recording, TraceRecording::Start(task.pool));
    std::shared_ptr<HttpSite::Body> body =
        std::make_shared<TraceBody>(task, std::move(recording), duration);
    latest = body;
    return body;
  };
  return {"application/json", "trace.json", std::move(start)};
}

}  // namespace tensord
