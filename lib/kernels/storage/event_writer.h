#ifndef TENSORD_LIB_KERNELS_STORAGE_EVENT_WRITER_H_
#define TENSORD_LIB_KERNELS_STORAGE_EVENT_WRITER_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/io/record_writer.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"
#include "tensord/protobuf/event.pb.h"

namespace tensord {

// Appends to one of TensorBoard's event files. Calls block, and so does the destructor, which
// writes the events that are still waiting. Thread-safe.
class EventWriter : public Resource {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow22SummaryWriterInterfaceE";

  struct Options {
    std::string directory;
    std::string filename_suffix;
    // Events wait until one comes that exceeds this number, or this time since the last flush.
    int64_t max_queue = 0;
    absl::Duration flush_interval;
  };

  // A successor goes on in a file of its own.
  static void RegisterCodec();

  ~EventWriter() override;

  // Starts a new file, unless the writer has one.
  absl::Status Open(Options options) ABSL_LOCKS_EXCLUDED(mu_);

  // An event with only its time and step.
  static tensorflow::Event NewEvent(int64_t step);

  // These give NOT_FOUND unless the writer is open. After an error, as on a full disk, the file is
  // still readable and the writer can go on. Only the event of a Write that failed is lost.
  absl::Status Write(const tensorflow::Event& event) ABSL_LOCKS_EXCLUDED(mu_);
  absl::Status Flush() ABSL_LOCKS_EXCLUDED(mu_);
  // Only this waits for the disk: on a mounted bucket, a sync uploads the whole file or ends it.
  absl::Status Close() ABSL_LOCKS_EXCLUDED(mu_);

 private:
  absl::Status StartFile() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status Append(std::string_view event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status WriteQueue() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Where a sync writes the whole file again, it also ends a file that has grown large.
  absl::Status SyncFile() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status FinishFile(bool sync) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  Mutex mu_;
  std::optional<Options> options_ ABSL_GUARDED_BY(mu_);  // Null unless open.
  // Null once it has ended, as after an error that it could not go on from, until the next event
  // starts another.
  std::optional<RecordWriter> file_ ABSL_GUARDED_BY(mu_);
  std::string path_ ABSL_GUARDED_BY(mu_);
  uint64_t size_ ABSL_GUARDED_BY(mu_) = 0;  // Of the whole records in the file.
  bool can_append_ ABSL_GUARDED_BY(mu_) = true;
  int64_t start_second_ ABSL_GUARDED_BY(mu_) = 0;
  std::deque<std::string> queue_ ABSL_GUARDED_BY(mu_);
  std::chrono::steady_clock::time_point last_flush_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_EVENT_WRITER_H_
