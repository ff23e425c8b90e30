#include "tensord/lib/kernels/storage/event_writer.h"

#include <unistd.h>

#include <atomic>
#include <memory>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/io/path.h"
#include "tensord/platform/allowed_paths.h"
#include "tensord/platform/file_system.h"

namespace tensord {
namespace {

// TensorBoard reads a directory's files in the order of their names.
std::string NewFilename(std::string_view suffix) {
  static std::atomic<int64_t> next_number = 0;
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  return absl::StrFormat("events.out.tfevents.%010d.%s.%d.%d%s%s", absl::ToUnixSeconds(absl::Now()),
                         host, getpid(), next_number++,
                         suffix.empty() || suffix.front() == '.' ? "" : ".", suffix);
}

absl::Status NotOpen() { return NotFound("The summary writer is not open"); }

}  // namespace

void EventWriter::RegisterCodec() {
  const auto capture = [](const std::shared_ptr<EventWriter>& writer) {
    ResourceState state;
    // The events that wait are left to this writer, or both would write them.
    if (const absl::Status status = writer->Flush(); !status.ok() && !absl::IsNotFound(status)) {
      LOG(WARNING) << "Cannot flush the summaries: " << status;
    }
    const MutexLock lock(writer->mu_);
    if (const std::optional<Options>& options = writer->options_) {
      state.values = {Tensor::Scalar(options->directory), Tensor::Scalar(options->filename_suffix)};
      state.AddInt(options->max_queue);
      state.AddInt(absl::ToInt64Milliseconds(options->flush_interval));
    }
    return state;
  };
  const auto load = [](StateReader& state) -> absl::StatusOr<std::shared_ptr<EventWriter>> {
    auto writer = std::make_shared<EventWriter>();
    if (state.empty()) return writer;
    ASSIGN_OR_RETURN(const Tensor directory, state.Next(DataType::kString, 0));
    ASSIGN_OR_RETURN(const Tensor suffix, state.Next(DataType::kString, 0));
    ASSIGN_OR_RETURN(const int64_t max_queue, state.Int());
    ASSIGN_OR_RETURN(const int64_t millis, state.Int());
    const MutexLock lock(writer->mu_);
    writer->options_ = {directory.scalar<std::string>(), suffix.scalar<std::string>(), max_queue,
                        absl::Milliseconds(millis)};
    writer->last_flush_ = std::chrono::steady_clock::now();
    return writer;
  };
  RegisterResourceCodec<EventWriter>("summary_writer", capture, load);
}

EventWriter::~EventWriter() {
  const MutexLock lock(mu_);
  if (!options_) return;
  const absl::Status status = FinishFile(/*sync=*/false);
  if (!status.ok()) LOG(WARNING) << "Summaries were lost: " << status;
}

absl::Status EventWriter::Open(Options options) {
  const MutexLock lock(mu_);
  if (options_) return absl::OkStatus();
  options_ = std::move(options);
  absl::Status status = StartFile();
  if (!status.ok()) options_.reset();
  last_flush_ = std::chrono::steady_clock::now();
  return status;
}

tensorflow::Event EventWriter::NewEvent(int64_t step) {
  tensorflow::Event event;
  event.set_wall_time(absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()));
  event.set_step(step);
  return event;
}

absl::Status EventWriter::Write(const tensorflow::Event& event) {
  std::string bytes;
  if (!event.SerializeToString(&bytes)) return ResourceExhausted("An event exceeds 2 GiB");
  const MutexLock lock(mu_);
  if (!options_) return NotOpen();
  queue_.push_back(std::move(bytes));
  const bool is_due =
      static_cast<int64_t>(queue_.size()) > options_->max_queue ||
      absl::FromChrono(std::chrono::steady_clock::now() - last_flush_) > options_->flush_interval;
  absl::Status status = is_due ? WriteQueue() : absl::OkStatus();
  if (!status.ok()) queue_.pop_back();
  return status.ok() && is_due && !can_append_ ? SyncFile() : status;
}

absl::Status EventWriter::Flush() {
  const MutexLock lock(mu_);
  if (!options_) return NotOpen();
  RETURN_IF_ERROR(WriteQueue());
  // A registered file system need not show its readers anything before a sync.
  return !file_ || IsLocalPath(path_) ? absl::OkStatus() : SyncFile();
}

absl::Status EventWriter::Close() {
  const MutexLock lock(mu_);
  return options_ ? FinishFile(/*sync=*/true) : NotOpen();
}

absl::Status EventWriter::StartFile() {
  path_ = JoinPath(options_->directory, NewFilename(options_->filename_suffix));
  size_ = 0;
  can_append_ = Files().TraitsOf(path_).has_append;
  start_second_ = absl::ToUnixSeconds(absl::Now());
  RETURN_IF_ERROR(MakeDirectoryFor(path_));
  ASSIGN_OR_RETURN(file_, RecordWriter::Open(path_));
  tensorflow::Event first = NewEvent(0);
  first.set_file_version("brain.Event:2");
  first.mutable_source_metadata()->set_writer("tensorflow.core.util.events_writer");
  absl::Status status = Append(first.SerializeAsString());
  if (status.ok() && !IsLocalPath(path_)) status = file_->Sync();
  if (status.ok()) return status;
  file_.reset();
  Files().Delete(path_).IgnoreError();
  return status;
}

absl::Status EventWriter::Append(std::string_view event) {
  absl::Status status = file_->Write(event);
  if (status.ok()) status = file_->Flush();
  if (status.ok()) {
    size_ += event.size() + RecordWriter::kFramingBytes;
    return status;
  }
  // No reader would get past half a record. And after any error but a lack of room, the file may be
  // broken for good.
  const absl::StatusOr<FileStat> stat = Files().Stat(path_);
  if (!absl::IsResourceExhausted(status) || !stat.ok() || stat->size != size_) {
    file_->Close().IgnoreError();
    file_.reset();
  }
  return status;
}

absl::Status EventWriter::WriteQueue() {
  for (; !queue_.empty(); queue_.pop_front()) {
    if (!file_) RETURN_IF_ERROR(StartFile());
    RETURN_IF_ERROR(Append(queue_.front()));
  }
  last_flush_ = std::chrono::steady_clock::now();
  return absl::OkStatus();
}

absl::Status EventWriter::SyncFile() {
  constexpr uint64_t kLargestRewritten = uint64_t{1} << 20;
  RETURN_IF_ERROR(file_->Sync());
  // The next file's name must sort after this one's, which only a later second ensures.
  if (can_append_ || size_ < kLargestRewritten ||
      absl::ToUnixSeconds(absl::Now()) <= start_second_) {
    return absl::OkStatus();
  }
  return std::exchange(file_, std::nullopt)->Close();
}

absl::Status EventWriter::FinishFile(bool sync) {
  absl::Status status = WriteQueue();
  if (file_ && sync) status.Update(file_->Sync());
  if (file_) status.Update(file_->Close());
  file_.reset();
  options_.reset();
  queue_.clear();
  return status;
}

}  // namespace tensord
