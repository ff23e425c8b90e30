#ifndef TENSORD_LIB_KERNELS_INPUT_READER_H_
#define TENSORD_LIB_KERNELS_INPUT_READER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/kernels/input/reader_format.h"
#include "tensord/lib/kernels/state/queue.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"

namespace tensord {

// Reads the units of work that it takes from a queue. Owned by a shared_ptr. Thread-safe.
class Reader : public Resource, public std::enable_shared_from_this<Reader> {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow15ReaderInterfaceE";

  struct Records {
    std::vector<std::string> keys;
    std::vector<std::string> values;
  };

  explicit Reader(ReaderFormat format);

  // Blocks while a file is being read.
  ResourceState Capture() const;
  static absl::StatusOr<std::shared_ptr<Reader>> Load(StateReader& state);

  // Gives from one to `limit` records, all of one unit; `limit` is positive. Never blocks. Reads
  // run one at a time. One that waits for another, or for the queue, ends if its step is cancelled.
  void Read(const StepContext& step, std::weak_ptr<Queue> units, int64_t limit,
            DoneWith<Records> done);

  // These block while a file is being read.
  int64_t num_records_produced() const;
  int64_t num_units_completed() const;
  void Reset();
  // As in stock, these are UNIMPLEMENTED unless units are read whole.
  absl::StatusOr<std::string> SerializeState() const;
  absl::Status RestoreState(std::string_view bytes);

 private:
  struct Call;

  struct State {
    int64_t num_records = 0;
    int64_t num_units = 0;         // Completed.
    std::string unit;              // The latest.
    bool is_unit_pending = false;  // Whether it has been taken and not yet opened.
    std::unique_ptr<RecordFile> file;
    int64_t next_number = 0;  // Within the file.
    // In place of `file`: how far the task's predecessor had read the unit.
    std::optional<uint64_t> inherited_position;
  };

  // The call that holds the token goes back and forth between these two until it has records.
  static void ReadOnBlockingThread(std::unique_ptr<Call> call);
  static void AwaitUnit(std::unique_ptr<Call> call);
  static void Finish(Call& call, absl::StatusOr<Records> outcome);

  // Gives no records if it needs another unit.
  absl::StatusOr<Records> ReadRecords(Call& call) ABSL_LOCKS_EXCLUDED(mu_);
  absl::Status OpenUnit(const Cancellation& cancellation, Records& records)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status ReopenUnit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status ReadRecord(Records& records) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void ReturnToken();

  const ReaderFormat format_;
  // Has one element while no read is running: a lock whose waiters hold no thread.
  const std::shared_ptr<Queue> token_;
  mutable Mutex mu_;
  State state_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_READER_H_
