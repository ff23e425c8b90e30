#ifndef TENSORD_LIB_KERNELS_STORAGE_DEBUG_EVENTS_WRITER_H_
#define TENSORD_LIB_KERNELS_STORAGE_DEBUG_EVENTS_WRITER_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "tensord/lib/io/record_writer.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/timer.h"
#include "tensord/protobuf/debug_event.pb.h"

namespace tensord {

// This task's set of files in the dump of a program under the debugger. The client has a set of its
// own, with the graphs and the source. Write blocks, and so does the destructor. Thread-safe.
class DebugEventsWriter : public std::enable_shared_from_this<DebugEventsWriter> {
 public:
  struct Options {
    std::string dump_root;
    std::string run_id;
    // If positive, only this many of the latest events are kept. No client can ask a task for them,
    // so they are written after a pause of a second, each minute, and by the destructor.
    int64_t circular_buffer_size = 0;
  };

  // All who ask for one dump and run share a writer. It touches no file until the first Write.
  static std::shared_ptr<DebugEventsWriter> For(const Options& options);

  explicit DebugEventsWriter(Options options) : options_(std::move(options)) {}
  ~DebugEventsWriter();

  absl::Status Write(tensorflow::GraphExecutionTrace trace) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  using Clock = std::chrono::steady_clock;

  absl::Status StartFiles() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status WriteBuffer() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void WriteBufferIfDue() ABSL_LOCKS_EXCLUDED(mu_);

  const Options options_;
  Mutex mu_;
  // Null at first, and after an error, since no reader would get past half a record.
  std::optional<RecordWriter> traces_ ABSL_GUARDED_BY(mu_);
  std::deque<std::string> buffer_ ABSL_GUARDED_BY(mu_);
  Clock::time_point first_buffered_ ABSL_GUARDED_BY(mu_);
  Clock::time_point last_buffered_ ABSL_GUARDED_BY(mu_);
  Timer::Alarm check_buffer_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_DEBUG_EVENTS_WRITER_H_
