#include "tensord/lib/kernels/growing/growing_table.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "tensord/lib/kernels/growing/key_bursts.h"
#include "tensord/lib/kernels/growing/row_update.h"
#include "tensord/lib/kernels/growing/row_values.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/scratch_scope.h"

namespace tensord {
namespace {

using Mode = VariableLock::Mode;

constexpr int64_t kStepBytes = RecordMap::kPayloadOffset - RecordMap::kStepOffset;
constexpr int64_t kMinKeptBytes = 4 << 20;
constexpr int64_t kKeptShare = 16;
// A step evicts at most so many more than it may add, so that none is slow when a whole table ages.
constexpr int64_t kExtraEvictions = 16384;

absl::Status CheckRoom(ThreadPool& pool, TableContents& contents, const KeyBursts& keys) {
  // So that a full table can still be trained and saved.
  const double headroom = std::min<double>(MemoryLimitBytes() / 16.0, 256 << 20);
  const auto bytes_each = static_cast<double>(contents.BytesFor(kRow));
  if (UsedMemoryBytes() + keys.size() * bytes_each + headroom <= MemoryLimitBytes()) {
    return absl::OkStatus();
  }
  std::atomic<int64_t> num_new = 0;
  keys.ForEach(pool, contents, 0, [&](const KeyBurst& burst) {
    num_new += std::count(burst.slots, burst.slots + burst.keys.size(), RecordMap::kNone);
  });
  const double needed = num_new * bytes_each;
  const double lacking = needed - contents.arena().free_bytes();
  if (num_new == 0 || HasRoomFor(lacking > 0 ? lacking + headroom : needed))
    return absl::OkStatus();
  return OutOfMemory(absl::StrCat("adding to its ", contents.size(kRow), " rows"));
}

}  // namespace

GrowingTable::GrowingTable(std::string name, const TableSpec& spec)
    : LookupTable(spec), name_(std::move(name)) {}

GrowingTable::Statistics GrowingTable::statistics() const {
  const Contents now = contents();
  if (now == nullptr) return {0, 0, 0, admissions_, evictions_};
  return {now->size(kRow), now->size(kWaiting), now->bytes(),
          admissions_,     evictions_,          now->last_step()};
}

void GrowingTable::ResumeCounting(const Statistics& other) {
  admissions_ = other.admissions;
  evictions_ = other.evictions;
  if (const Contents now = contents(); now && other.last_step > 0)
    now->CountUpdate(other.last_step);
}

std::optional<TableMark> GrowingTable::OwnMark() const {
  const Contents now = contents();
  if (now == nullptr) return std::nullopt;
  TableMark mark{name_, now->layout()};
  if (now->evicts()) mark.policy.evict_after = std::numeric_limits<int64_t>::max();
  return mark;
}

GrowingTable::Contents GrowingTable::contents() const {
  const MutexLock lock(mu_);
  return contents_;
}

void GrowingTable::set_contents(Contents contents) {
  const MutexLock lock(mu_);
  contents_.swap(contents);
}

absl::Status GrowingTable::CheckWidth(const RowLayout& layout) const {
  const int64_t bytes = spec().value_shape[0] * 4 - kStepBytes;
  if (layout.value_bytes() == bytes) return absl::OkStatus();
  return InvalidArgument("it was made for ", bytes, " bytes of values in a row, not for ",
                         layout.ToString());
}

absl::StatusOr<GrowingTable::Contents> GrowingTable::ContentsFor(const TableMark& mark) {
  RETURN_IF_ERROR(CheckWidth(mark.layout));
  const MutexLock lock(mu_);
  const bool evicts = mark.policy.evicts();
  if (contents_ == nullptr) contents_ = std::make_shared<TableContents>(mark.layout, evicts);
  if (contents_->layout() == mark.layout && contents_->evicts() == evicts) return contents_;
  return InvalidArgument("it has ", contents_->layout().ToString(),
                         contents_->evicts() ? " and eviction" : "", ", but this program wants ",
                         mark.layout.ToString(), evicts ? " and eviction" : "",
                         ". Initialize or restore it first.");
}

absl::Status GrowingTable::FindRows(const Context& context, const TableMark& mark, Keys keys,
                                    float* rows) {
  const Lock lock(*this, Mode::kReadRows, context.waiter());
  RETURN_IF_ERROR(lock.status());
  ASSIGN_OR_RETURN(const Contents contents, ContentsFor(mark));
  const RowLayout& layout = mark.layout;
  const auto copy_rows = [&](const KeyBurst& burst) {
    for (size_t i = 0; i < burst.keys.size(); ++i) {
      float* const row = rows + burst.positions[i] * layout.dim;
      if (const RecordMap::Slot slot = burst.slots[i]; slot != RecordMap::kNone) {
        LoadValues(layout, burst.part[kRow].record(slot) + RecordMap::kPayloadOffset, row);
      } else {
        mark.initializer.Fill(layout, burst.keys[i], row);
      }
    }
  };
  KeyBursts(keys, rows, layout.dim)
      .ForEach(context.pool(), *contents, layout.value_bytes(), copy_rows);
  return absl::OkStatus();
}

absl::Status GrowingTable::Change(
    const Context& context, const TableMark& mark, Keys keys, const float* rows,
    absl::FunctionRef<void(TableContents&, const KeyBursts&)> change) {
  const Lock lock(*this, Mode::kWriteRows, context.waiter());
  RETURN_IF_ERROR(lock.status());
  ASSIGN_OR_RETURN(const Contents contents, ContentsFor(mark));
  if (contents->kept_bytes() > std::max(kMinKeptBytes, contents->bytes() / kKeptShare)) {
    if (context.waiter() != nullptr) context.waiter()->AwaitReaders(nullptr);
    return VariableBusy();
  }
  const KeyBursts bursts(keys, rows, mark.layout.dim);
  if (rows != nullptr) {
    RETURN_IF_ERROR(CheckRoom(context.pool(), *contents, bursts));
  }
  const ScratchScope unchecked(nullptr);  // From here on, nothing is refused.
  change(*contents, bursts);
  if (contents->arena().ClaimFaultingIn()) {
    context.pool().ScheduleBlocking([contents] { contents->arena().FaultInAhead(); });
  }
  return absl::OkStatus();
}

absl::Status GrowingTable::UpdateRows(const Context& context, const TableMark& mark, Keys keys,
                                      const float* gradients, float learning_rate, int64_t step) {
  return Change(context, mark, keys, gradients,
                [&](TableContents& contents, const KeyBursts& bursts) {
                  const RowUpdate update{context.pool(), mark, gradients,
                                         learning_rate,  step, contents.CountUpdate(step)};
                  bursts.ForEach(context.pool(), contents, mark.layout.payload_bytes(),
                                 [&](const KeyBurst& burst) {
                                   if (const int64_t added = update.Apply(burst))
                                     admissions_ += added;
                                 });
                  evictions_ += contents.Evict(mark.policy, step, keys.size() + kExtraEvictions);
                });
}

absl::Status GrowingTable::AssignRows(const Context& context, const TableMark& mark, Keys keys,
                                      const float* rows, int64_t step) {
  const RowLayout& layout = mark.layout;
  return Change(context, mark, keys, rows, [&](TableContents& contents, const KeyBursts& bursts) {
    const int64_t next_step = contents.NextStep(step);
    bursts.ForEach(context.pool(), contents, layout.value_bytes(), [&](const KeyBurst& burst) {
      for (size_t i = 0; i < burst.keys.size(); ++i) {
        const RecordMap::Slot slot = burst.part[kRow].Find(burst.keys[i]);
        const bool is_new = slot == RecordMap::kNone;
        char* const payload = is_new ? burst.part.AddRow(burst.keys[i], next_step)
                                     : burst.part[kRow].Change(slot, next_step);
        StoreValues(layout, rows + burst.positions[i] * layout.dim, payload);
        if (is_new) InitializeState(layout, mark.initial_accumulator, payload);
      }
    });
  });
}

absl::Status GrowingTable::RemoveRows(const Context& context, const TableMark& mark, Keys keys,
                                      int64_t step) {
  const bool is_noted = mark.policy.keep_evictions > 0;
  const auto remove = [&](TableContents& contents, const KeyBursts& bursts) {
    const int64_t next_step = contents.NextStep(step);
    bursts.ForEach(context.pool(), contents, 0, [&](const KeyBurst& burst) {
      for (const int64_t key : burst.keys) {
        const RecordMap::Slot slot = burst.part[kRow].Find(key);
        if (slot != RecordMap::kNone) burst.part.EvictRow(slot, next_step, is_noted);
      }
    });
  };
  return Change(context, mark, keys, nullptr, remove);
}

absl::StatusOr<GrowingTable::Readers> GrowingTable::Snapshot(const TableMark& mark,
                                                             VariableWaiter* waiter) {
  const Lock lock(*this, Mode::kRead, waiter);
  RETURN_IF_ERROR(lock.status());
  ASSIGN_OR_RETURN(const Contents contents, ContentsFor(mark));
  Readers readers;
  for (int64_t part = mark.shard; part < kNumTableParts; part += mark.num_shards) {
    readers.push_back(std::make_unique<PartReader>(contents, part, mark.only_values));
  }
  return readers;
}

absl::Status GrowingTable::Replace(const TableMark& mark, absl::Span<const SavedPart> parts,
                                   VariableWaiter* waiter) {
  RETURN_IF_ERROR(CheckWidth(mark.layout));
  for (const SavedPart& part : parts) {
    RETURN_IF_ERROR(PartLoader::CheckFits(part.header.layout, mark.layout));
  }
  const Lock lock(*this, Mode::kWrite, waiter);
  RETURN_IF_ERROR(lock.status());
  auto loaded = std::make_shared<TableContents>(mark.layout, mark.policy.evicts());
  int64_t old_bytes = 0;
  if (const Contents old = contents()) old_bytes = old->bytes() + old->arena().free_bytes();
  double new_bytes = 0;
  for (const SavedPart& part : parts) {
    if (part.is_freed) continue;
    for (const RecordKind kind : {kRow, kWaiting, kEvicted}) {
      // Little more than the records, so that a table which was saved at the limit fits again.
      new_bytes +=
          part.header.counts[kind] * (loaded->BytesFor(kind) - KeyIndex::kMaxBytesPerEntry);
    }
  }
  if (new_bytes > old_bytes && !HasRoomFor(new_bytes - old_bytes)) {
    return OutOfMemory("restoring its rows");
  }
  set_contents(nullptr);
  for (const SavedPart& part : parts) {
    PartLoader loader(part.header, mark.initial_accumulator, *loaded);
    RETURN_IF_ERROR(
        WithSuffix(CatchExceptions([&] { return part.load(loader); }), ". It is now empty."));
  }
  set_contents(std::move(loaded));
  return absl::OkStatus();
}

// No row changes while the caller has its lock, so the pointers outlast those of the parts.
void GrowingTable::Locate(const Tensor& keys, int64_t first, absl::Span<const char*> values) const {
  std::fill(values.begin(), values.end(), nullptr);
  const Contents now = contents();
  if (now == nullptr) return;
  const Keys wanted = keys.span<int64_t>().subspan(first, values.size());
  for (const int64_t key : wanted) TableContents::Access(*now, PartOf(key))[kRow].Prefetch(key);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const TableContents::Access part(*now, PartOf(wanted[i]));
    const RecordMap::Slot slot = part[kRow].Find(wanted[i]);
    if (slot != RecordMap::kNone) values[i] = part[kRow].record(slot) + RecordMap::kStepOffset;
  }
}

absl::Status GrowingTable::Refusal() const {
  return FailedPrecondition("Embedding table '", name_, "': only the marked functions of ",
                            "tensord.embedding can change or export it, and this op is in none");
}

absl::Status GrowingTable::Import(const Tensor& /*keys*/, const Tensor& /*values*/,
                                  VariableWaiter* /*waiter*/) {
  return Refusal();
}

absl::Status GrowingTable::InsertEntries(const Tensor& /*keys*/, const Tensor& /*values*/) {
  return Refusal();
}

absl::Status GrowingTable::RemoveEntries(const Tensor& /*keys*/) { return Refusal(); }

absl::StatusOr<TableEntries> GrowingTable::ExportEntries() const { return Refusal(); }

}  // namespace tensord
