#include "tensord/lib/kernels/data/service_iterator.h"

#include <algorithm>
#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/kernels/data/compression_ops.h"
#include "tensord/lib/kernels/data/monitor.h"
#include "tensord/lib/kernels/data/service_channel.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

namespace wire = tensorflow::data;

// Each request has a thread, which also uncompresses the answer.
constexpr int64_t kMaxRequests = 256;
// The dispatcher drops a reader that it has not heard from, so leaving need not wait for long.
constexpr absl::Duration kReleaseTimeout = absl::Seconds(2);

bool IsStatic(const wire::ProcessingModeDef& mode) {
  return mode.sharding_policy() != wire::ProcessingModeDef::OFF &&
         mode.sharding_policy() != wire::ProcessingModeDef::DYNAMIC;
}

// Such a worker serves the trainer in whose process it runs.
bool IsColocated(const wire::TaskInfo& task) {
  return absl::c_any_of(task.worker_tags(), [](const std::string& tag) {
    return absl::EqualsIgnoreCase(tag, "COLOCATED");
  });
}

// Every worker serves gRPC, whatever other protocols it has.
absl::StatusOr<std::string> TransferAddress(const wire::TaskInfo& task,
                                            const std::string& protocol) {
  std::string address = task.worker_address();
  bool is_offered = protocol.empty() || protocol == "grpc";
  for (const wire::DataTransferServerInfo& server : task.transfer_servers()) {
    if (server.protocol() == "grpc") address = server.address();
    if (server.protocol() == protocol) is_offered = true;
  }
  if (is_offered) return address;
  return NotFound("protocol ", protocol, " is not available for worker ", task.worker_address());
}

// The state of an iterator and its threads: one for the dispatcher, and one for each request.
//
// Workers are asked in turn, each for one element at a time. In coordinated reads one turn through
// them is a round, in which every consumer takes the same steps. There the elements keep the order
// of their requests, and a worker is passed over only once the consumers have agreed on that.
class Iteration final : public Monitor {
 public:
  Iteration(ThreadPool& pool, const ServiceReading& reading, int64_t repetition)
      : pool_(pool), reading_(reading), repetition_(repetition) {}

  absl::StatusOr<bool> Next(const Cancellation& cancellation, Element& element) {
    MutexLock lock(mu_);
    if (!std::exchange(is_started_, true)) Spawn([this] { return Follow(); });
    RETURN_IF_ERROR(Await(cancellation, [this] {
      return HasElement() || !status_.ok() || (slots_.empty() && IsOver());
    }));
    if (!HasElement()) return status_.ok() ? absl::StatusOr<bool>(false) : status_;
    element = *std::move(slots_.front());
    slots_.pop_front();
    StartRequests();
    return true;
  }

  bool IsReady() {
    MutexLock lock(mu_);
    return HasElement();
  }

  void Stop() {
    stopped_.Cancel(Cancelled("Data service iterator was cancelled"));
    MutexLock lock(mu_);
    Await([this] { return num_threads_ == 0; });
    tasks_.clear();
    dispatcher_ = nullptr;
  }

 private:
  // A worker's part in the epoch.
  struct Task {
    wire::TaskInfo info;
    std::shared_ptr<ServiceChannel> channel;
    bool is_busy = false;
    bool has_ended = false;
    bool was_skipped = false;
    int num_failures = 0;
  };

  // A place for each request under way, and for each element that has come.
  using Slots = std::list<std::optional<Element>>;

  struct Request {
    std::shared_ptr<Task> task;
    wire::GetElementRequest message;
    Slots::iterator slot;
  };

  struct Answer {
    std::optional<Element> element;
    bool is_end = false;
  };

  bool is_coordinated() const { return reading_.job.has_num_consumers(); }
  bool HasElement() const { return !slots_.empty() && slots_.front().has_value(); }

  bool HasTaskToRead() const {
    return absl::c_any_of(tasks_, [](const auto& task) { return !task->has_ended; });
  }

  // The dispatcher's word never comes if some workers are left to other readers.
  bool IsOver() const {
    return is_finished_ || (leaves_tasks_ && !tasks_.empty() && !HasTaskToRead());
  }

  // An error of `work` becomes the iterator's.
  void Spawn(absl::AnyInvocable<absl::Status()> work) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    pool_.ScheduleBlocking([this, kept = shared_from_this(), work = std::move(work)]() mutable {
      const absl::Status status = CatchExceptions(std::exchange(work, nullptr));
      MutexLock lock(mu_);
      status_.Update(status);
      --num_threads_;
      Notify();
    });
    ++num_threads_;
  }

  // Joins the epoch, follows it to its end, and leaves.
  absl::Status Follow() {
    if (reading_.job.use_cross_trainer_cache() && repetition_ > 1) {
      return InvalidArgument("Cross-trainer caching requires infinite datasets and disallows ",
                             "multiple repetitions of the same dataset. Got repetition ",
                             repetition_);
    }
    ASSIGN_OR_RETURN(const auto dispatcher, ServiceChannel::Open(reading_.address));
    wire::GetOrCreateJobResponse job;
    RETURN_IF_ERROR(dispatcher->AwaitDispatcher("GetOrCreateJob", stopped_, reading_.job, job));
    wire::GetOrCreateIterationRequest epoch;
    epoch.set_job_id(job.job_id());
    epoch.set_repetition(repetition_);
    wire::GetOrCreateIterationResponse joined;
    RETURN_IF_ERROR(dispatcher->AwaitDispatcher("GetOrCreateIteration", stopped_, epoch, joined));

    absl::Status status = SendHeartbeats(dispatcher, joined.iteration_client_id());
    wire::ReleaseIterationClientRequest release;
    release.set_iteration_client_id(joined.iteration_client_id());
    wire::ReleaseIterationClientResponse released;
    dispatcher
        ->CallDispatcher("ReleaseIterationClient", Cancellation(), release, released,
                         kReleaseTimeout)
        .IgnoreError();
    return status;
  }

  absl::Status SendHeartbeats(const std::shared_ptr<ServiceChannel>& dispatcher,
                              int64_t client_id) {
    MutexLock lock(mu_);
    dispatcher_ = dispatcher;
    for (int num_idle = 0; status_.ok();) {
      wire::ClientHeartbeatRequest request;
      request.set_iteration_client_id(client_id);
      if (is_coordinated()) request.set_current_round(round_);
      if (blocked_round_) request.set_blocked_round(*blocked_round_);
      wire::ClientHeartbeatResponse response;
      absl::Status status;
      {
        const MutexUnlock unlock(mu_);
        status = dispatcher->CallDispatcher("ClientHeartbeat", stopped_, request, response);
      }
      RETURN_IF_ERROR(stopped_.status());
      if (status.ok()) {
        RETURN_IF_ERROR(Update(response));
      } else if (IsPreemption(status)) {
        LOG_EVERY_N_SEC(WARNING, 10) << "The dispatcher of the tf.data service does not answer: "
                                     << absl::CEscape(status.message());
      } else {
        return WithPrefix("Failed to get tasks from the dispatcher: ", status);
      }
      // With nothing to read, the end of the epoch or a new worker is news worth asking for soon.
      const bool is_idle = !IsOver() && !HasTaskToRead();
      num_idle = is_idle ? num_idle + 1 : 0;
      const absl::Duration pause = is_idle ? std::min(RetryPause(num_idle), reading_.refresh_period)
                                           : reading_.refresh_period;
      RETURN_IF_ERROR(
          AwaitFor(stopped_, pause, [&] { return !is_idle && !IsOver() && !HasTaskToRead(); }));
    }
    return absl::OkStatus();
  }

  absl::Status Update(const wire::ClientHeartbeatResponse& response)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    // To add a worker, the dispatcher has all consumers wait before some round. One that is past
    // that round says so with its next heartbeat, and a later round is tried.
    if (!response.has_block_round()) {
      blocked_round_.reset();
    } else if (round_ < response.block_round()) {
      blocked_round_ = response.block_round();
    }
    is_finished_ = is_finished_ || response.iteration_finished();
    if (!is_finished_) RETURN_IF_ERROR(UpdateTasks(response));
    StartRequests();
    Notify();
    return absl::OkStatus();
  }

  absl::Status UpdateTasks(const wire::ClientHeartbeatResponse& response)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    absl::flat_hash_set<int64_t> unknown;
    for (const wire::TaskInfo& info : response.task_info()) unknown.insert(info.task_id());
    for (size_t i = 0; i < tasks_.size();) {
      if (unknown.erase(tasks_[i]->info.task_id()) > 0) {
        ++i;
        continue;
      }
      tasks_.erase(tasks_.begin() + static_cast<int64_t>(i));
      if (i < turn_) --turn_;
      if (!tasks_.empty() && turn_ >= tasks_.size()) PassTurn();
    }
    const bool is_choosy =
        !is_coordinated() && reading_.job.target_workers() == wire::TARGET_WORKERS_AUTO;
    for (const wire::TaskInfo& info : response.task_info()) {
      if (!unknown.contains(info.task_id())) continue;
      if (is_choosy && IsColocated(info)) {
        leaves_tasks_ = true;
        continue;
      }
      auto task = std::make_shared<Task>();
      task->info = info;
      ASSIGN_OR_RETURN(const std::string address,
                       TransferAddress(info, reading_.transfer_protocol));
      ASSIGN_OR_RETURN(task->channel, ServiceChannel::Open(address));
      tasks_.push_back(std::move(task));
    }
    const wire::ProcessingModeDef& mode = reading_.job.processing_mode_def();
    const bool has_none = leaves_tasks_ && tasks_.empty();
    if (is_choosy && response.deployment_mode() == wire::DEPLOYMENT_MODE_COLOCATED &&
        (has_none || IsStatic(mode))) {
      return NoLocalWorker(mode);
    }
    LOG_IF_EVERY_N_SEC(WARNING, has_none, 60)
        << "Waiting for a tf.data worker without the tag COLOCATED. With target_workers=\"ANY\", "
           "this task would read from those that have it.";
    return absl::OkStatus();
  }

  void PassTurn() {
    if (++turn_ < tasks_.size()) return;
    turn_ = 0;
    ++round_;
  }

  // The next request, if there is room for its answer and a worker to ask.
  std::optional<Request> Claim() {
    const int64_t room = reading_.max_outstanding != kAutotune
                             ? reading_.max_outstanding
                             : static_cast<int64_t>(tasks_.size()) + 1;
    if (static_cast<int64_t>(slots_.size()) >= room || num_requests_ >= kMaxRequests ||
        is_finished_ || !status_.ok() || stopped_.cancelled()) {
      return std::nullopt;
    }
    for (size_t i = 0; i < tasks_.size(); ++i) {
      const std::shared_ptr<Task> task = tasks_[turn_];
      const bool is_blocked = blocked_round_ && round_ >= *blocked_round_;
      if (is_coordinated() && (task->is_busy || is_blocked)) break;
      const int64_t round = round_;
      PassTurn();
      if (task->is_busy || task->has_ended || round < task->info.starting_round()) continue;
      Request request{task, {}, slots_.emplace(slots_.end())};
      request.message.set_task_id(task->info.task_id());
      request.message.set_skipped_previous_round(task->was_skipped);
      request.message.set_trainer_id(reading_.trainer_id);
      if (is_coordinated()) {
        request.message.set_consumer_index(reading_.consumer_index);
        request.message.set_round_index(round);
        request.message.set_allow_skip(true);
      }
      task->is_busy = true;
      ++num_requests_;
      return request;
    }
    return std::nullopt;
  }

  void StartRequests() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    while (std::optional<Request> request = Claim()) {
      Spawn([this, request = std::move(request)]() mutable {
        while (request) {
          ASSIGN_OR_RETURN(request, Serve(*request));
        }
        return absl::OkStatus();
      });
    }
  }

  // Makes a request, and returns this thread's next one.
  absl::StatusOr<std::optional<Request>> Serve(const Request& request) ABSL_LOCKS_EXCLUDED(mu_) {
    Task& task = *request.task;
    absl::StatusOr<Answer> answer = is_coordinated() ? Insist(request) : Ask(request);
    RETURN_IF_ERROR(stopped_.status());
    if (!answer.ok() && (is_coordinated() || !IsPreemption(answer.status()))) {
      return WithPrefix(
          absl::StrCat("Failed to get element from worker ", task.info.worker_address(), ": "),
          answer.status());
    }
    MutexLock lock(mu_);
    --num_requests_;
    if (answer.ok() && answer->element) {
      if (!is_coordinated()) {  // It overtakes the requests that are still under way.
        const auto is_awaited = [](const std::optional<Element>& slot) { return !slot; };
        slots_.splice(absl::c_find_if(slots_, is_awaited), slots_, request.slot);
      }
      *request.slot = std::move(answer->element);
    } else {
      slots_.erase(request.slot);
    }
    Notify();
    if (answer.ok()) {
      task.num_failures = 0;
      task.has_ended = answer->is_end;
      task.was_skipped = !answer->element && !answer->is_end;
    } else {
      StartRequests();  // The other workers go on meanwhile.
      RETURN_IF_ERROR(AwaitFor(stopped_, RetryPause(task.num_failures++), [] { return false; }));
    }
    task.is_busy = false;
    std::optional<Request> next = Claim();
    StartRequests();
    return next;
  }

  absl::StatusOr<Answer> Ask(const Request& request) const {
    wire::GetElementResponse response;
    RETURN_IF_ERROR(request.task->channel->Call("/tensorflow.data.WorkerService/GetElement",
                                                stopped_, absl::InfiniteDuration(), request.message,
                                                response));
    Answer answer;
    answer.is_end = response.end_of_sequence();
    if (answer.is_end || response.skip_task()) return answer;
    Element& element = answer.element.emplace();
    if (!response.has_compressed()) {
      for (const tensorflow::TensorProto& component : response.uncompressed().components()) {
        ASSIGN_OR_RETURN(element.emplace_back(), DecodeTensor(component));
      }
    } else if (reading_.uncompresses) {
      ASSIGN_OR_RETURN(element, Uncompress(response.compressed()));
    } else {
      element.push_back(WrapCompressed(std::move(*response.mutable_compressed())));
    }
    return answer;
  }

  // Asks until the worker answers, or all consumers have given it up in this round.
  absl::StatusOr<Answer> Insist(const Request& request) const {
    wire::MaybeRemoveTaskRequest removal;
    removal.set_task_id(request.message.task_id());
    removal.set_consumer_index(reading_.consumer_index);
    removal.set_round(request.message.round_index());
    for (int num_failures = 0;; ++num_failures) {
      absl::StatusOr<Answer> answer = Ask(request);
      if (!IsPreemption(answer.status())) return answer;
      if (num_failures > 0) {
        wire::MaybeRemoveTaskResponse verdict;
        RETURN_IF_ERROR(
            dispatcher_->AwaitDispatcher("MaybeRemoveTask", stopped_, removal, verdict));
        if (verdict.removed()) return Answer{std::nullopt, /*is_end=*/true};
      }
      RETURN_IF_ERROR(Sleep(stopped_, RetryPause(num_failures)));
    }
  }

  ThreadPool& pool_;
  const ServiceReading& reading_;
  const int64_t repetition_;
  const Cancellation stopped_;
  std::shared_ptr<ServiceChannel> dispatcher_;  // Set before the first request.

  // The rest is guarded by the lock.
  absl::Status status_;
  std::vector<std::shared_ptr<Task>> tasks_;
  size_t turn_ = 0;
  int64_t round_ = 0;
  std::optional<int64_t> blocked_round_;
  Slots slots_;
  int64_t num_requests_ = 0;
  int64_t num_threads_ = 0;
  bool is_started_ = false;
  bool is_finished_ = false;
  bool leaves_tasks_ = false;
};

class ServiceIterator final : public Iterator {
 public:
  explicit ServiceIterator(std::shared_ptr<Iteration> iteration)
      : iteration_(std::move(iteration)) {}
  ~ServiceIterator() override { iteration_->Stop(); }

  absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
    return iteration_->Next(context.cancellation, element);
  }

  bool IsReady() override { return iteration_->IsReady(); }

  void Checkpoint(IteratorContext& /*context*/, IteratorState& state) override {
    state.Fail(Unimplemented("An iterator that reads from the tf.data service cannot be saved"));
  }

 private:
  const std::shared_ptr<Iteration> iteration_;
};

}  // namespace

std::unique_ptr<Iterator> MakeServiceIterator(ThreadPool& pool, const ServiceReading& reading,
                                              int64_t repetition) {
  return std::make_unique<ServiceIterator>(std::make_shared<Iteration>(pool, reading, repetition));
}

absl::Status NoLocalWorker(const wire::ProcessingModeDef& mode) {
  const std::string subject =
      IsStatic(mode)
          ? absl::StrCat("Static sharding policy <",
                         wire::ProcessingModeDef::ShardingPolicy_Name(mode.sharding_policy()),
                         "> requires")
          : "Local reads require";
  return InvalidArgument(subject,
                         " local tf.data workers, but no local worker is found. A tensord ",
                         "task is a process of its own, so pass target_workers=\"ANY\".");
}

}  // namespace tensord
