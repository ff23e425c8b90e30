#include "tensord/lib/kernels/storage/debug_events_writer.h"

#include <unistd.h>

#include <atomic>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/log/log.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tensord/lib/io/path.h"
#include "tensord/platform/allowed_paths.h"

namespace tensord {
namespace {

constexpr std::chrono::seconds kPause(1);
constexpr std::chrono::minutes kMaxBufferAge(1);
constexpr absl::Duration kCheckPeriod = absl::Milliseconds(250);

// Its callbacks wait for files, so it is not the task's.
Timer& BufferTimer() {
  static auto* const timer = new Timer();
  return *timer;
}

// Stock's names lack the last two parts, so tasks on one host may write over each other's files.
std::string NewFilePrefix() {
  static std::atomic<int64_t> next_number = 0;
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  return absl::StrFormat("tfdbg_events.%010d.%s.%d.%d", absl::ToUnixSeconds(absl::Now()), host,
                         getpid(), next_number++);
}

tensorflow::DebugEvent NewEvent() {
  tensorflow::DebugEvent event;
  event.set_wall_time(absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()));
  return event;
}

// A reader takes a set for damaged if this file is empty, so it appears whole.
absl::Status WriteMetadata(const std::string& prefix, std::string_view run_id) {
  tensorflow::DebugEvent event = NewEvent();
  event.mutable_debug_metadata()->set_tensorflow_version("2.19.1");
  event.mutable_debug_metadata()->set_file_version("debug.Event:1");
  event.mutable_debug_metadata()->set_tfdbg_run_id(run_id);
  const std::string unfinished = prefix + ".new";
  ASSIGN_OR_RETURN(RecordWriter file, RecordWriter::Open(unfinished));
  RETURN_IF_ERROR(file.Write(event.SerializeAsString()));
  RETURN_IF_ERROR(file.Close());
  return Files().Rename(unfinished, prefix + ".metadata");
}

void LogLoss(const absl::Status& status) {
  LOG_IF(WARNING, !status.ok()) << "Debug events were lost: " << status;
}

}  // namespace

std::shared_ptr<DebugEventsWriter> DebugEventsWriter::For(const Options& options) {
  using Key = std::pair<std::string, std::string>;
  static auto* const mu = new Mutex();
  static auto* const writers = new absl::flat_hash_map<Key, std::weak_ptr<DebugEventsWriter>>();
  const Key key(options.dump_root, options.run_id);
  MutexLock lock(*mu);
  if (auto known = (*writers)[key].lock()) return known;
  absl::erase_if(*writers, [](const auto& entry) { return entry.second.expired(); });
  auto writer = std::make_shared<DebugEventsWriter>(options);
  (*writers)[key] = writer;
  return writer;
}

DebugEventsWriter::~DebugEventsWriter() {
  MutexLock lock(mu_);
  LogLoss(WriteBuffer());
  if (traces_) LogLoss(traces_->Close());
}

absl::Status DebugEventsWriter::Write(tensorflow::GraphExecutionTrace trace) {
  tensorflow::DebugEvent event = NewEvent();
  *event.mutable_graph_execution_trace() = std::move(trace);
  std::string bytes;
  if (!event.SerializeToString(&bytes)) return ResourceExhausted("A debug event exceeds 2 GiB");
  MutexLock lock(mu_);
  if (!traces_) RETURN_IF_ERROR(StartFiles());
  buffer_.push_back(std::move(bytes));
  if (options_.circular_buffer_size <= 0) return WriteBuffer();
  last_buffered_ = Clock::now();
  if (buffer_.size() == 1) {
    first_buffered_ = last_buffered_;
    check_buffer_ = BufferTimer().Every(kCheckPeriod, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->WriteBufferIfDue();
    });
  }
  if (buffer_.size() > static_cast<size_t>(options_.circular_buffer_size)) buffer_.pop_front();
  return absl::OkStatus();
}

absl::Status DebugEventsWriter::StartFiles() {
  const std::string prefix = JoinPath(options_.dump_root, NewFilePrefix());
  RETURN_IF_ERROR(MakeDirectoryFor(prefix));
  // A reader opens these of the oldest set, which is this one if the client's is on another disk.
  for (const char* suffix : {".source_files", ".stack_frames", ".graphs", ".execution"}) {
    ASSIGN_OR_RETURN(RecordWriter empty, RecordWriter::Open(prefix + suffix));
    RETURN_IF_ERROR(empty.Close());
  }
  ASSIGN_OR_RETURN(RecordWriter traces, RecordWriter::Open(prefix + ".graph_execution_traces"));
  RETURN_IF_ERROR(WriteMetadata(prefix, options_.run_id));
  traces_.emplace(std::move(traces));
  return absl::OkStatus();
}

absl::Status DebugEventsWriter::WriteBuffer() {
  if (buffer_.empty()) return absl::OkStatus();
  absl::Status status;
  for (const std::string& event : std::exchange(buffer_, {})) {
    if (status.ok()) status = traces_->Write(event);
  }
  // A registered file system need not show its readers anything before a sync.
  if (status.ok()) status = IsLocalPath(options_.dump_root) ? traces_->Flush() : traces_->Sync();
  if (!status.ok()) traces_.reset();
  return status;
}

void DebugEventsWriter::WriteBufferIfDue() {
  MutexLock lock(mu_);
  const Clock::time_point now = Clock::now();
  if (now - last_buffered_ < kPause && now - first_buffered_ < kMaxBufferAge) return;
  check_buffer_ = {};
  LogLoss(WriteBuffer());
}

}  // namespace tensord
