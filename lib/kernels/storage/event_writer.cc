#include "tensord/lib/kernels/storage/event_writer.h"

#include <unistd.h>

#include <atomic>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tensord/lib/io/path.h"

namespace tensord {
namespace {

// TensorBoard reads a directory's files in the order of their names.
std::string NewFilename(std::string_view suffix) {
  static std::atomic<int64_t> next_number = 0;  // Orders nothing.
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  return absl::StrFormat("events.out.tfevents.%010d.%s.%d.%d%s%s", absl::ToUnixSeconds(absl::Now()),
                         host, getpid(), next_number++,
                         suffix.empty() || suffix.front() == '.' ? "" : ".", suffix);
}

absl::Status NotOpen() { return NotFound("The summary writer has no file yet"); }

}  // namespace

EventWriter::~EventWriter() {
  const MutexLock lock(mu_);
  if (!file_) return;
  absl::Status status = WriteQueue();
  status.Update(file_->Close());
  if (!status.ok()) LOG(WARNING) << "Summaries were lost: " << status;
}

absl::Status EventWriter::Open(Options options) {
  const MutexLock lock(mu_);
  if (file_) return absl::OkStatus();
  const std::string path = JoinPath(options.directory, NewFilename(options.filename_suffix));
  RETURN_IF_ERROR(MakeDirectoryFor(path));
  ASSIGN_OR_RETURN(RecordWriter file, RecordWriter::Open(path));
  tensorflow::Event first = NewEvent(0);
  first.set_file_version("brain.Event:2");
  RETURN_IF_ERROR(file.Write(first.SerializeAsString()));
  RETURN_IF_ERROR(file.Sync());
  file_ = std::move(file);
  options_ = std::move(options);
  last_flush_ = absl::Now();
  return absl::OkStatus();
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
  if (!file_) return NotOpen();
  queue_.push_back(std::move(bytes));
  const bool is_due = static_cast<int64_t>(queue_.size()) > options_.max_queue ||
                      absl::Now() - last_flush_ > options_.flush_interval;
  return is_due ? WriteQueue() : absl::OkStatus();
}

absl::Status EventWriter::Flush() {
  const MutexLock lock(mu_);
  if (!file_) return NotOpen();
  RETURN_IF_ERROR(WriteQueue());
  return file_->Sync();
}

absl::Status EventWriter::WriteQueue() {
  last_flush_ = absl::Now();
  for (const std::string& event : std::exchange(queue_, {})) RETURN_IF_ERROR(file_->Write(event));
  return file_->Flush();
}

}  // namespace tensord
