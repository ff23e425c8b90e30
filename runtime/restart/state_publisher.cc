#include "tensord/runtime/restart/state_publisher.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "tensord/platform/exception_status.h"
#include "tensord/runtime/core/shutting_down.h"
#include "tensord/runtime/net/async_wait.h"
#include "tensord/runtime/restart/contents_writer.h"

namespace tensord {
namespace {

using File = StateFolder::File;
using Kind = StateFolder::Kind;

// Steps have the other CPUs.
constexpr int kCpusPerSnapshotThread = 4;
constexpr int kMaxSnapshotThreads = 8;

absl::Status Outdated() { return Cancelled("The snapshot is outdated"); }

}  // namespace

StatePublisher::StatePublisher(StateOptions options, StateFolder& folder, const TaskParts& task,
                               state::Manifest base)
    : options_(std::move(options)),
      folder_(folder),
      task_(task),
      roster_(*task.env.roster),
      identity_(base),
      chain_(folder, /*is_incremental=*/options_.snapshot_period > absl::ZeroDuration()),
      journal_(folder, roster_),
      epoch_(roster_.epoch()),
      takes_snapshots_(options_.snapshot_period > absl::ZeroDuration()) {
  identity_.clear_chain();
  const bool has_snapshots = options_.snapshot_period > absl::ZeroDuration();
  bool is_kept = false;
  if (has_snapshots && base.has_chain()) {
    base.set_kind(state::Manifest::SNAPSHOT);
    MutexLock lock(files_mu_);
    const absl::Status kept = Publish(std::move(base));
    LOG_IF(ERROR, !kept.ok()) << "The task has no snapshot until its next: "
                              << absl::CEscape(kept.message());
    is_kept = has_journal_ = kept.ok();
  }
  // The rest of the predecessor's files may be large, and go later.
  folder_.DeleteIf([&](const File& file) {
    return file.generation < folder_.generation() && file.kind != Kind::kPart &&
           (file.kind != Kind::kRoster || !is_kept);
  });
  if (has_snapshots) {
    roster_.Journal([this] {
      MutexLock lock(mu_);
      has_roster_changed_ = true;
      changed_.NotifyAll();
    });
    roster_thread_ = std::thread([this] { KeepRoster(); });
  }
  snapshot_thread_ = std::thread([this] { TakeSnapshots(); });
}

StatePublisher::~StatePublisher() {
  stopping_.Cancel(ShuttingDown());
  roster_.Journal(nullptr);
  {
    MutexLock lock(mu_);
    takes_snapshots_ = false;
    is_ending_ = true;
    changed_.NotifyAll();
  }
  snapshot_thread_.join();
  if (roster_thread_.joinable()) roster_thread_.join();
  WriteRoster(/*begins_journal=*/false).IgnoreError();
  MutexLock lock(files_mu_);
  if (published_) return;
  folder_.DeleteIf([](const File& file) { return file.kind != Kind::kLeaving; });
}

void StatePublisher::StopSnapshots() {
  MutexLock lock(mu_);
  takes_snapshots_ = false;
  changed_.NotifyAll();
}

void StatePublisher::TakeSnapshots() {
  {
    MutexLock lock(write_mu_);
    Sweep();
  }
  const int num_threads =
      std::clamp(task_.env.pool.num_threads() / kCpusPerSnapshotThread, 1, kMaxSnapshotThreads);
  for (Deadline due(options_.snapshot_period);;) {
    {
      MutexLock lock(mu_);
      while (takes_snapshots_ && !due.has_passed()) {
        changed_.WaitFor(mu_, absl::ToChronoNanoseconds(std::min(due.left(), absl::Hours(1))));
      }
      if (!takes_snapshots_) return;
    }
    due = Deadline(options_.snapshot_period);
    const absl::Status written = WriteAndPublish(/*steps=*/nullptr, num_threads);
    LOG_IF_EVERY_N_SEC(ERROR, !written.ok() && written != Outdated() && !stopping_.cancelled(), 60)
        << "Cannot write a snapshot, so the last one stays: " << absl::CEscape(written.message());
  }
}

void StatePublisher::KeepRoster() {
  while (true) {
    {
      MutexLock lock(mu_);
      while (!has_roster_changed_ && !is_ending_) changed_.Wait(mu_);
      if (is_ending_) return;
      has_roster_changed_ = false;
    }
    const absl::Status written = WriteRoster(/*begins_journal=*/false);
    LOG_IF_EVERY_N_SEC(ERROR, !written.ok(), 60)
        << "Cannot write the list of sessions, so a kill would end the newest: "
        << absl::CEscape(written.message());
  }
}

absl::Status StatePublisher::WriteRoster(bool begins_journal) {
  Roster::Changes changes;
  absl::Status status;
  {
    MutexLock lock(files_mu_);
    changes = roster_.TakeChanges();
    const uint64_t epoch = roster_.epoch();
    const bool is_void = std::exchange(epoch_, epoch) != epoch || roster_.empty();
    if (is_void && has_journal_ && !is_final_) Withdraw();
    has_journal_ |= begins_journal;
    if (has_journal_ && !is_final_) {
      status =
          CatchExceptions([&, journal = &journal_] { return journal->Write(changes.entries); });
    }
  }
  for (absl::AnyInvocable<void()>& then : changes.waiting) LogExceptions(then);
  return status;
}

void StatePublisher::Withdraw() {
  ++withdrawals_;
  published_.reset();
  has_journal_ = false;
  journal_.Forget();
  folder_.DeleteIf(
      [](const File& file) { return file.kind != Kind::kClaim && file.kind != Kind::kLeaving; });
  MutexLock lock(mu_);
  stats_.latest.reset();
}

void StatePublisher::Discard() {
  StopSnapshots();
  MutexLock lock(files_mu_);
  Withdraw();
  is_final_ = true;
}

absl::Status StatePublisher::PublishHandover(const std::vector<SuspendedStep>& steps,
                                             int num_threads) {
  return WriteAndPublish(&steps, num_threads);
}

absl::Status StatePublisher::WriteAndPublish(const std::vector<SuspendedStep>* steps,
                                             int num_threads) {
  MutexLock write_lock(write_mu_);
  absl::Status status = CheckHasNoSuccessor();
  if (status.ok() && roster_.empty())
    return steps != nullptr ? Cancelled("Its job has ended") : Outdated();
  if (status.ok()) status = Write(steps, num_threads);
  if (!status.ok()) chain_.Forget();
  // A successor is waiting, and deletes what is left.
  if (!status.ok() || steps == nullptr) Sweep();

  MutexLock lock(mu_);
  stats_.bytes_written = chain_.bytes_written();
  if (status.ok()) {
    ++stats_.snapshots;
  } else if (status != Outdated()) {
    ++stats_.failed_writes;
  }
  return status;
}

absl::Status StatePublisher::Write(const std::vector<SuspendedStep>* steps, int num_threads) {
  RETURN_IF_ERROR(WriteRoster(/*begins_journal=*/true));
  {
    MutexLock lock(files_mu_);
    if (is_final_ || !has_journal_) return Outdated();
    if (std::exchange(chain_withdrawals_, withdrawals_) != withdrawals_) chain_.Forget();
  }
  state::Manifest manifest = identity_;
  manifest.set_kind(steps != nullptr ? state::Manifest::HANDOVER : state::Manifest::SNAPSHOT);
  manifest.set_taken_micros(absl::ToUnixMicros(absl::Now()));
  chain_.BeginLayer(num_threads);
  ASSIGN_OR_RETURN(const uint64_t contents,
                   WriteContents(task_, chain_, {num_threads, stopping_, steps}));
  manifest.set_contents(contents);
  ASSIGN_OR_RETURN(*manifest.mutable_chain(), chain_.EndLayer());
  RETURN_IF_ERROR(CheckHasNoSuccessor());
  RETURN_IF_ERROR(WriteRoster(/*begins_journal=*/false));

  MutexLock lock(files_mu_);
  if (withdrawals_ != chain_withdrawals_) return Outdated();
  manifest.set_roster_generation(folder_.generation());
  manifest.set_roster_number(journal_.number());
  RETURN_IF_ERROR(Publish(std::move(manifest)));
  is_final_ = steps != nullptr;
  return absl::OkStatus();
}

absl::Status StatePublisher::Publish(state::Manifest manifest) {
  const File file{folder_.generation(), ++num_manifests_, Kind::kManifest};
  if (absl::Status status = folder_.Publish(file, manifest); !status.ok()) {
    Files().Delete(folder_.PathOf(file.name())).IgnoreError();  // It may be there after all.
    return status;
  }
  folder_.DeleteIf([&](const File& other) {
    return other.kind == Kind::kManifest && other.name() != file.name();
  });
  MutexLock lock(mu_);
  stats_.latest = absl::FromUnixMicros(manifest.taken_micros());
  published_ = std::move(manifest);
  return absl::OkStatus();
}

void StatePublisher::Sweep() {
  std::set<std::string> needed;
  {
    MutexLock lock(files_mu_);
    for (const auto& layer :
         published_ ? published_->chain().layers() : identity_.chain().layers()) {
      for (const state::Chain::Part& part : layer.parts()) needed.insert(part.file());
    }
  }
  folder_.DeleteIf(
      [&](const File& file) { return file.kind == Kind::kPart && needed.count(file.name()) == 0; });
}

absl::Status StatePublisher::CheckHasNoSuccessor() const {
  ASSIGN_OR_RETURN(const uint64_t successor, folder_.FindSuccessor());
  if (successor == 0) return absl::OkStatus();
  const absl::StatusOr<state::Manifest> theirs = ReadManifest(folder_, successor);
  if (theirs.ok() && absl::c_equal(theirs->incarnations(), identity_.incarnations())) {
    LOG(ERROR) << "Another process has resumed as this task, so this one must end";
    if (options_.on_replaced) options_.on_replaced();
  }
  return FailedPrecondition("Another process has taken over '", folder_.path(), "'");
}

void StatePublisher::Describe(KeptStateSnapshot& stats) const {
  MutexLock lock(mu_);
  stats.snapshots = stats_.snapshots;
  stats.failed_writes = stats_.failed_writes;
  stats.bytes_written = stats_.bytes_written;
  stats.latest = stats_.latest;
}

}  // namespace tensord
