#include "tensord/lib/kernels/input/reader.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensord/platform/exception_status.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/protobuf/reader_base.pb.h"

namespace tensord {
namespace {

// For one more record like the last, and for the lists and tensors that will hold them all.
bool HasRoomForMore(const std::vector<std::string>& values) {
  constexpr size_t kBytesPerRecord = 256;
  const bool lists_double = values.size() == values.capacity();
  return HasRoomFor(static_cast<double>(values.back().size() +
                                        kBytesPerRecord * (lists_double ? 2 * values.size() : 1)));
}

}  // namespace

struct Reader::Call {
  std::shared_ptr<Reader> reader;
  const StepContext& step;
  std::weak_ptr<Queue> units;  // A waiting call must not keep its queue from being deleted.
  int64_t limit;
  DoneWith<Records> done;
  std::optional<std::string> next_unit;
};

Reader::Reader(ReaderFormat format)
    : format_(std::move(format)), token_(std::make_shared<Queue>(format_.name(), QueueSpec())) {
  ReturnToken();
}

ResourceState Reader::Capture() const {
  ResourceState state;
  format_.Capture(state);
  const MutexLock lock(mu_);
  state.values.push_back(Tensor::Scalar(state_.unit));
  state.AddInt(state_.num_records);
  state.AddInt(state_.num_units);
  state.AddInt(state_.next_number);
  state.AddInt(state_.is_unit_pending ? 1 : 0);
  const std::optional<uint64_t> position =
      state_.file != nullptr ? state_.file->position() : state_.inherited_position;
  if (position) state.AddInt(static_cast<int64_t>(*position));
  return state;
}

absl::StatusOr<std::shared_ptr<Reader>> Reader::Load(StateReader& state) {
  ASSIGN_OR_RETURN(ReaderFormat format, ReaderFormat::Load(state));
  auto reader = std::make_shared<Reader>(std::move(format));
  const MutexLock lock(reader->mu_);
  State& own = reader->state_;
  ASSIGN_OR_RETURN(const Tensor unit, state.Next(DataType::kString, 0));
  own.unit = unit.scalar<std::string>();
  ASSIGN_OR_RETURN(own.num_records, state.Int());
  ASSIGN_OR_RETURN(own.num_units, state.Int());
  ASSIGN_OR_RETURN(own.next_number, state.Int());
  ASSIGN_OR_RETURN(own.is_unit_pending, state.Int());
  if (!state.empty()) {
    ASSIGN_OR_RETURN(own.inherited_position, state.Int());
  }
  return reader;
}

void Reader::ReturnToken() {
  token_->Enqueue(StepContext(), {Tuple()}, [](const absl::Status& /*there is always room*/) {});
}

void Reader::Read(const StepContext& step, std::weak_ptr<Queue> units, int64_t limit,
                  DoneWith<Records> done) {
  auto call = std::make_unique<Call>(
      Call{shared_from_this(), step, std::move(units), limit, std::move(done), std::nullopt});
  token_->Dequeue(
      step, 1, Queue::ShortBatch::kFail,
      [call = std::move(call)](const absl::StatusOr<std::vector<Tuple>>& token) mutable {
        if (!token.ok()) return call->done(token.status());
        ReadOnBlockingThread(std::move(call));
      });
}

void Reader::ReadOnBlockingThread(std::unique_ptr<Call> call) {
  ThreadPool& pool = *call->step.pool;
  pool.ScheduleBlocking([call = std::move(call)]() mutable {
    absl::StatusOr<Records> records =
        CatchExceptions([&] { return call->reader->ReadRecords(*call); });
    if (records.ok() && records->keys.empty()) return AwaitUnit(std::move(call));
    Finish(*call, std::move(records));
  });
}

void Reader::AwaitUnit(std::unique_ptr<Call> call) {
  const std::shared_ptr<Queue> units = call->units.lock();
  if (units == nullptr) return Finish(*call, Cancelled("The reader's queue was deleted"));
  const StepContext& step = call->step;
  units->Dequeue(step, 1, Queue::ShortBatch::kFail,
                 [call = std::move(call)](const absl::StatusOr<std::vector<Tuple>>& taken) mutable {
                   if (!taken.ok()) return Finish(*call, taken.status());
                   const Tuple& unit = taken->front();
                   if (unit.size() != 1 || unit[0].dtype() != DataType::kString ||
                       unit[0].num_elements() != 1) {
                     return Finish(
                         *call, InvalidArgument("Expected to dequeue a one-element string tensor"));
                   }
                   call->next_unit = unit[0].scalar<std::string>();
                   ReadOnBlockingThread(std::move(call));
                 });
}

void Reader::Finish(Call& call, absl::StatusOr<Records> outcome) {
  call.reader->ReturnToken();
  call.done(std::move(outcome));
}

absl::StatusOr<Reader::Records> Reader::ReadRecords(Call& call) {
  const MutexLock lock(mu_);
  if (call.next_unit) {
    state_.unit = *std::exchange(call.next_unit, std::nullopt);
    state_.is_unit_pending = true;
  }
  Records records;
  RETURN_IF_ERROR(call.step.cancellation.status());
  RETURN_IF_ERROR(ReopenUnit());
  if (std::exchange(state_.is_unit_pending, false))
    RETURN_IF_ERROR(OpenUnit(call.step.cancellation, records));
  while (state_.file != nullptr && static_cast<int64_t>(records.keys.size()) < call.limit) {
    if (call.step.cancellation.cancelled()) return call.step.cancellation.status();
    // A read may return fewer records than it was asked for, which loses none.
    if (!records.values.empty() && !HasRoomForMore(records.values)) break;
    RETURN_IF_ERROR(ReadRecord(records));
  }
  state_.num_records += static_cast<int64_t>(records.keys.size());
  return records;
}

absl::Status Reader::OpenUnit(const Cancellation& cancellation, Records& records) {
  if (!format_.reads_whole()) {
    ASSIGN_OR_RETURN(state_.file, format_.Open(state_.unit));
    state_.next_number = 0;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(records.values.emplace_back(), format_.ReadWhole(state_.unit, cancellation));
  records.keys.push_back(state_.unit);
  ++state_.num_units;
  return absl::OkStatus();
}

absl::Status Reader::ReopenUnit() {
  const std::optional<uint64_t> position = state_.inherited_position;
  if (!position) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::unique_ptr<RecordFile> file, format_.Open(state_.unit));
  RETURN_IF_ERROR(file->Seek(*position));
  state_.file = std::move(file);
  state_.inherited_position.reset();
  return absl::OkStatus();
}

absl::Status Reader::ReadRecord(Records& records) {
  const uint64_t offset = state_.file->position();
  std::string value;
  const absl::StatusOr<bool> found = state_.file->Read(value);
  if (!found.ok()) {
    // The next read tries the same record again, as in stock.
    state_.file->Seek(offset).IgnoreError();
    return found.status();
  }
  if (!*found) {
    state_.file = nullptr;
    ++state_.num_units;
    return absl::OkStatus();
  }
  const int64_t number = state_.next_number++;
  if (format_.Skips(number)) return absl::OkStatus();
  records.keys.push_back(format_.Key(state_.unit, offset, number));
  records.values.push_back(std::move(value));
  return absl::OkStatus();
}

int64_t Reader::num_records_produced() const {
  const MutexLock lock(mu_);
  return state_.num_records;
}

int64_t Reader::num_units_completed() const {
  const MutexLock lock(mu_);
  return state_.num_units;
}

void Reader::Reset() {
  const MutexLock lock(mu_);
  state_ = State();
}

absl::StatusOr<std::string> Reader::SerializeState() const {
  if (!format_.reads_whole())
    return Unimplemented("The state of ", format_.name(), " cannot be serialized");
  const MutexLock lock(mu_);
  tensorflow::ReaderBaseState saved;
  saved.set_work_started(state_.num_units + (state_.is_unit_pending ? 1 : 0));
  saved.set_work_finished(state_.num_units);
  saved.set_num_records_produced(state_.num_records);
  saved.set_current_work(state_.unit);
  return saved.SerializeAsString();
}

absl::Status Reader::RestoreState(std::string_view bytes) {
  constexpr int64_t kMaxCount = int64_t{1} << 62;  // Leaves room to count on.
  const MutexLock lock(mu_);
  state_ = State();
  if (!format_.reads_whole())
    return Unimplemented("The state of ", format_.name(), " cannot be restored");
  tensorflow::ReaderBaseState saved;
  const auto is_count = [&](int64_t count) { return count >= 0 && count < kMaxCount; };
  if (!saved.ParseFromString(bytes) || !is_count(saved.num_records_produced()) ||
      !is_count(saved.work_finished()) || saved.work_started() < saved.work_finished()) {
    return InvalidArgument("Could not parse state for ", format_.name());
  }
  state_.num_records = saved.num_records_produced();
  state_.num_units = saved.work_finished();
  state_.unit = saved.current_work();
  state_.is_unit_pending = saved.work_started() > saved.work_finished();
  return absl::OkStatus();
}

}  // namespace tensord
