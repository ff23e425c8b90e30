#include "tensord/lib/kernels/data/pipeline_run.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tensord/lib/kernels/data/dataset_rewrite.h"
#include "tensord/lib/kernels/data/pipeline_settings.h"
#include "tensord/lib/kernels/data/read_ahead.h"
#include "tensord/platform/file_cancellation.h"

namespace tensord {

class PipelineRun::Lease {
 public:
  // Waits until no other caller has the cursor.
  Lease(PipelineRun& run, const Cancellation& cancellation) : run_(run) {
    MutexLock lock(run.monitor_->mu());
    status_ = run.monitor_->Await(cancellation, [&] { return !run.is_leased_; });
    if (status_.ok()) run.is_leased_ = true;
  }
  // Fails at once if another caller has it.
  explicit Lease(PipelineRun& run) : run_(run) {
    MutexLock lock(run.monitor_->mu());
    if (std::exchange(run.is_leased_, true)) status_ = Aborted("The iterator is in use");
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  ~Lease() {
    if (!status_.ok()) return;
    MutexLock lock(run_.monitor_->mu());
    run_.is_leased_ = false;
    run_.monitor_->Notify();
  }

  const absl::Status& status() const { return status_; }

 private:
  PipelineRun& run_;
  absl::Status status_;
};

std::shared_ptr<PipelineRun> PipelineRun::Start(const Context& context, DatasetPtr dataset) {
  return {
      new PipelineRun(context, std::move(dataset), Reader::kManySteps),
      [&pool = context.pool()](PipelineRun* run) { pool.ScheduleBlocking([run] { delete run; }); }};
}

PipelineRun::PipelineRun(const Context& context, DatasetPtr dataset, Reader reader)
    : pipeline_(context, SettingsFor(*dataset, context.pool().num_threads())),
      dataset_(std::move(dataset)) {
  IteratorContext opening = MakeContext(context.step().cancellation);
  if (reader == Reader::kManySteps && pipeline_.settings().adds_prefetch) {
    cursor_ =
        Cursor(*dataset_, std::make_unique<ReadAhead>(opening, dataset_, ReadAhead::Options()));
  } else {
    cursor_.Open(opening, dataset_);
  }
}

std::optional<absl::StatusOr<bool>> PipelineRun::TryNext(const Cancellation& cancellation,
                                                         Element& element) {
  const Lease lease(*this);
  if (!lease.status().ok() || (cursor_.is_open() && !cursor_.IsReady())) return std::nullopt;
  IteratorContext context = MakeContext(cancellation);
  return cursor_.Next(context, element);
}

absl::StatusOr<bool> PipelineRun::Next(const Cancellation& cancellation, Element& element) {
  const Lease lease(*this, cancellation);
  RETURN_IF_ERROR(lease.status());
  // A cache or a snapshot that is being written must survive a step's timeout.
  const FileCancellation outlasts_step;
  IteratorContext context = MakeContext(cancellation);
  return cursor_.Next(context, element);
}

absl::StatusOr<std::string> PipelineRun::Save(const Cancellation& cancellation,
                                              ExternalStatePolicy policy) {
  RETURN_IF_ERROR(CheckExternalState(*dataset_, pipeline_.ops(), policy));
  const Lease lease(*this, cancellation);
  RETURN_IF_ERROR(lease.status());
  const FileCancellation outlasts_step;
  IteratorContext context = MakeContext(cancellation);
  IteratorState state;
  cursor_.CheckpointRoot(context, state, dataset_);
  return std::move(state).Finish();
}

absl::Status PipelineRun::Restore(const Cancellation& cancellation, std::string_view saved) {
  IteratorContext context = MakeContext(cancellation);
  IteratorState state(saved);
  cursor_.CheckpointRoot(context, state, dataset_);
  return std::move(state).Finish().status();
}

absl::Status ForEachElement(const Context& context,
                            absl::FunctionRef<absl::Status(IteratorContext&, Element&)> visit) {
  ASSIGN_OR_RETURN(DatasetPtr dataset, DatasetToRead(context, context.input(0)));
  PipelineRun run(context, std::move(dataset), PipelineRun::Reader::kOneKernel);
  IteratorContext iterating = run.MakeContext(context.step().cancellation);
  Element element;
  while (true) {
    ASSIGN_OR_RETURN(const bool found, run.Next(iterating.cancellation, element));
    if (!found) return absl::OkStatus();
    RETURN_IF_ERROR(visit(iterating, element));
  }
}

}  // namespace tensord
