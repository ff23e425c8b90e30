#include "tensord/runtime/master/master_step.h"

#include <optional>
#include <utility>

#include "tensord/lib/executor/debug_dump.h"
#include "tensord/platform/random.h"
#include "tensord/runtime/master/collective_steps.h"
#include "tensord/runtime/master/step_recording.h"
#include "tensord/runtime/rendezvous/rendezvous_mgr.h"
#include "tensord/runtime/step/kill_watch.h"
#include "tensord/runtime/step/partitioned_step.h"

namespace tensord {
namespace {

class MasterStep : public std::enable_shared_from_this<MasterStep> {
 public:
  MasterStep(std::shared_ptr<const ClientGraph> graph, const ScopedCall& call,
             const tensorflow::RunOptions& options, std::vector<Tensor> feeds,
             DoneWith<StepOutputs> done)
      : ticket_(call.ticket),
        graph_(std::move(graph)),
        cancellation_(call.cancellation),
        options_(options),
        feeds_(std::move(feeds)),
        done_(std::move(done)) {}
  ~MasterStep() { Retire(/*succeeded=*/false); }

  void Start() {
    for (int i = 0; i < feeds_.size(); ++i) {
      if (const absl::Status fed = graph_->CheckFeed(i, feeds_[i]); !fed.ok()) return Reply(fed);
    }
    const int64_t key = graph_->collective_graph_key();
    if (key == 0) return BeginAfresh();
    JoinStepSequence(graph_->session(), key, cancellation_,
                     [self = shared_from_this()](const absl::Status& status) {
                       status.ok() ? self->BeginAttempt() : self->Reply(status);
                     });
  }

 private:
  void BeginAfresh() {
    kills_ = KillWatch(graph_->partitions());
    if (!kills_.active() || !graph_->ends_sync_round()) return Begin(NewStepId());
    // Otherwise the round could wait for gradients that only a resync would bring.
    stop_ = Cancellation();
    on_cancel_ = cancellation_.Propagate(stop_);
    kills_.CancelOnKill(stop_);
    if (graph_->session().sync_replicas.num_kills_resynced == kills_.num_kills()) {
      return Begin(NewStepId());
    }
    graph_->BuildResync(ticket_, [self = shared_from_this()](const auto& resync) {
      resync.ok() ? self->Resync(*resync) : self->Reply(resync.status());
    });
  }

  void Resync(std::shared_ptr<const ClientGraph> resync) {
    ScopedCall call;
    call.ticket = ticket_;
    call.cancellation = cancellation_;
    RunMasterStep(std::move(resync), call, tensorflow::RunOptions::default_instance(), {},
                  [self = shared_from_this()](const absl::StatusOr<StepOutputs>& outcome) {
                    if (!outcome.ok()) return self->Reply(outcome.status());
                    self->graph_->session().sync_replicas.num_kills_resynced =
                        self->kills_.num_kills();
                    self->BeginAfresh();
                  });
  }

  void BeginAttempt() {
    attempt_.emplace().set_sequence_step(
        graph_->session().step_sequences.Take(graph_->collective_graph_key(), graph_.get()));
    attempt_->set_graph(graph_->random_id());
    attempt_->set_id(RandomId());
    Begin(graph_->shares_step_ids() ? attempt_->sequence_step() : NewStepId());
  }

  void Begin(StepId id) {
    const int64_t run_number = graph_->NextRunNumber();
    const int64_t session_run_index = graph_->session().steps_begun++;
    if (!options_.debug_options().debug_tensor_watch_opts().empty()) {
      const StepSignature& names = graph_->signature();
      const absl::Status written = WriteDebugRunMetadata(
          options_.debug_options(),
          {session_run_index, run_number - 1, names.feeds, names.fetches, names.targets});
      if (!written.ok()) return Reply(written);
    }
    step_.emplace(id, graph_->partitions(), ticket_);
    if (!recording_.emplace(*graph_, ticket_, id, run_number, options_).active()) {
      recording_.reset();
      return Send();
    }
    recording_->Start([self = shared_from_this()](const absl::Status& /*ok*/) { self->Send(); });
  }

  void Send() {
    absl::StatusOr<std::vector<GraphCall>> calls = step_->NewCalls(feeds_);
    if (!calls.ok()) return End(calls.status());
    if (!kills_.active()) feeds_.clear();
    calls_ = *std::move(calls);
    for (GraphCall& call : calls_) {
      tensorflow::RunGraphRequest& request = call.request.mutable_fields();
      if (attempt_ && call.task->is_tensord) *request.mutable_tensord_attempt() = *attempt_;
      if (recording_) *request.mutable_exec_opts() = recording_->exec_opts();
    }
    Done answered = [self = shared_from_this()](const absl::Status& status) { self->End(status); };
    StepTracker::Entry* const tracked = graph_->Track(step_->id(), answered);
    RunManyGraphs(graph_->session().env, absl::MakeSpan(calls_), {stop_, tracked},
                  std::move(answered));
  }

  void End(absl::Status status) {
    StepOutputs outputs;
    outputs.fetches.resize(graph_->signature().fetches.size());
    if (status.ok()) status = step_->ReadFetches(calls_, outputs.fetches);
    if (!status.ok()) return Fail(status);
    for (int i = 0; i < outputs.fetches.size(); ++i) {
      if (const int first = graph_->first_fetch(i); first != i)
        outputs.fetches[i] = outputs.fetches[first];
    }
    Retire(/*succeeded=*/true);
    step_->CleanUp(calls_);
    if (!recording_) return Reply(std::move(outputs));
    for (GraphCall& call : calls_) recording_->Take(call.response.mutable_fields());
    recording_->Finish(
        [self = shared_from_this(), outputs = std::move(outputs)](auto metadata) mutable {
          if (metadata.ok()) outputs.metadata = *std::move(metadata);
          self->Reply(std::move(outputs));
        });
  }

  void Fail(const absl::Status& failure) {
    if (kills_.MayExplain(failure)) {
      step_->CleanUp();
      return kills_.AwaitVerdict(cancellation_, [self = shared_from_this(), failure](bool repeats) {
        if (repeats) return self->BeginAfresh();
        self->Reply(self->cancellation_.cancelled() ? self->cancellation_.status() : failure);
      });
    }
    if (!graph_->shares_step_ids()) {
      step_->CleanUp();
      return Reply(failure);
    }
    // The next try has the same id, so this one must be gone from every task first.
    step_->CleanUp({}, [self = shared_from_this(), failure](const absl::Status& /*ok*/) {
      self->Reply(failure);
    });
  }

  void Reply(absl::StatusOr<StepOutputs> outputs) {
    Retire(outputs.ok());
    calls_.clear();
    feeds_.clear();
    std::exchange(done_, nullptr)(std::move(outputs));
  }

  // Frees the step's place in the sequence of its collective graph key, if it holds one.
  void Retire(bool succeeded) {
    if (!attempt_) return;
    graph_->session().step_sequences.Retire(graph_->collective_graph_key(), graph_.get(),
                                            attempt_->sequence_step(), succeeded);
    attempt_.reset();
  }

  const InFlight::Ticket ticket_;
  const std::shared_ptr<const ClientGraph> graph_;
  const Cancellation cancellation_;
  Cancellation stop_ = cancellation_;  // Of the current try.
  Cancellation::Subscription on_cancel_;
  const tensorflow::RunOptions& options_;
  std::vector<Tensor> feeds_;
  DoneWith<StepOutputs> done_;
  std::optional<tensorflow::TensordAttempt> attempt_;
  std::optional<PartitionedStep> step_;
  std::optional<StepRecording> recording_;
  std::vector<GraphCall> calls_;
  KillWatch kills_;
};

}  // namespace

void RunMasterStep(std::shared_ptr<const ClientGraph> graph, const ScopedCall& call,
                   const tensorflow::RunOptions& options, std::vector<Tensor> feeds,
                   DoneWith<StepOutputs> done) {
  std::make_shared<MasterStep>(std::move(graph), call, options, std::move(feeds), std::move(done))
      ->Start();
}

}  // namespace tensord
