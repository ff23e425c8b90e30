#include "tensord/lib/framework/variable_rows.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <memory>

#include "absl/algorithm/container.h"
#include "tensord/lib/framework/changed_rows.h"
#include "tensord/lib/framework/prefetch.h"
#include "tensord/lib/framework/row_stripes.h"
#include "tensord/lib/framework/running_save.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

// After two ops have overlapped, this many lock by row before one tries the whole variable again.
constexpr int kOpsAfterCollision = 8;
// An op of over two milliseconds locks by row even when alone, since it would not stay so.
constexpr double kLongOpNanos = 2e6;
constexpr double kMinShardNanos = 100'000;
// Whoever has held a value for this long is not merely reading it.
constexpr std::chrono::seconds kMaxChangedRowsAge(10);

double EstimateNanos(int64_t num_rows, int64_t width) {
  // The cache misses of narrow rows overlap.
  const auto elements = static_cast<double>(width);
  return static_cast<double>(num_rows) * (std::min(10.0, 5 * elements) + 0.4 * elements);
}

int64_t RowWidth(const Tensor& value) { return value.shape().Product(1, value.rank()); }

void Prefetch(const Tensor& table, absl::Span<const RowOffsets> slices, int64_t width) {
  const int64_t size = DataTypeSize(table.dtype());
  for (const RowOffsets& slice : slices)
    PrefetchRow(table.data() + slice.target * size, width * size);
}

}  // namespace

absl::Status RowAccess::LockAs(absl::Span<Variable* const> variables, Mode mode,
                               VariableWaiter* waiter) {
  row_locks_.clear();
  if (!locks_.TryLock(variables, mode, waiter)) return VariableBusy();
  for (const Variable* variable : variables) {
    if (!variable->value_.has_value()) return variable->Uninitialized();
  }
  return absl::OkStatus();
}

absl::Status RowAccess::LockEither(absl::Span<Variable* const> variables, int64_t num_rows,
                                   Mode whole, Mode by_row) {
  Variable& table = *variables.front();
  const int64_t width = table.lockable_row_width_.load(std::memory_order_relaxed);
  if (width == 0) return LockAs(variables, whole, waiter_);
  std::atomic<int>& countdown = table.ops_to_lock_by_row_;
  if (const int left = countdown.load(std::memory_order_relaxed); left > 0) {
    countdown.store(left - 1, std::memory_order_relaxed);
  } else if (EstimateNanos(num_rows, width) < kLongOpNanos) {
    absl::Status locked = LockAs(variables, whole, nullptr);
    if (!IsVariableBusy(locked)) return locked;
    countdown.store(kOpsAfterCollision, std::memory_order_relaxed);
  }
  RETURN_IF_ERROR(LockAs(variables, by_row, waiter_));
  if (table.lock_.AreRowsShared()) countdown.store(kOpsAfterCollision, std::memory_order_relaxed);
  // It may have been assigned another shape since.
  if (table.lockable_row_width_ == 0) return LockAs(variables, whole, waiter_);
  for (Variable* variable : locks_.variables()) row_locks_.push_back(&variable->row_locks());
  return absl::OkStatus();
}

absl::Status RowAccess::LockAndWriteBack(absl::Span<Variable* const> variables) {
  RETURN_IF_ERROR(LockAs(variables, Mode::kWrite, waiter_));
  for (Variable* variable : locks_.variables()) {
    if (variable->CanWriteBack()) RETURN_IF_ERROR(variable->WriteBack(&pool_, waiter_));
  }
  return absl::OkStatus();
}

bool RowAccess::CanWriteBack() const {
  return absl::c_any_of(locks_.variables(), [](const Variable* variable) {
    return variable->changed_rows_ != nullptr && variable->CanWriteBack();
  });
}

absl::Status RowReader::Lock(Variable& variable, int64_t num_rows, RowSlices slices) {
  variable_ = &variable;
  const auto lock = [&] {
    return slices == RowSlices::kWholeRows
               ? LockEither({variable_}, num_rows, Mode::kRead, Mode::kReadRows)
               : LockAs({variable_}, Mode::kRead, waiter_);
  };
  RETURN_IF_ERROR(lock());
  if (!CanWriteBack()) return absl::OkStatus();
  RETURN_IF_ERROR(LockAndWriteBack({variable_}));
  return lock();
}

void RowReader::Copy(absl::Span<const RowOffsets> slices, int64_t width, char* out) const {
  const char* const table = value().data();
  const int64_t size = DataTypeSize(value().dtype());
  const ChangedRows* const changed = variable_->changed_rows_.get();
  const StripedRows rows(slices, width, RowWidth(value()));
  const auto prefetch = [&](int /*stripe*/, absl::Span<const RowOffsets> next) {
    Prefetch(value(), next, width);
  };
  rows.Visit(0, 1, row_locks_, prefetch, [&](int stripe, absl::Span<const RowOffsets> part) {
    for (size_t i = 0; i < part.size(); ++i) {
      if (i + kPrefetchRows < part.size()) {
        PrefetchRow(table + part[i + kPrefetchRows].target * size, width * size);
      }
      const char* from = table + part[i].target * size;
      if (changed != nullptr) {
        const int64_t row = rows.RowOf(part[i]);
        if (const char* current = changed->Find(stripe, row)) {
          from = current + (part[i].target - row) * size;
        }
      }
      std::memcpy(out + part[i].source * size, from, width * size);
    }
  });
}

RowWriter::Preparation RowWriter::PreparationOf(const Variable& variable, int64_t num_rows) {
  const Tensor& value = variable.value_;
  const ChangedRows* const changed = variable.changed_rows_.get();
  if (changed == nullptr && value.IsSoleOwner()) return Preparation::kNone;
  const auto bytes = static_cast<double>(value.num_bytes());
  if (bytes <= Variable::kSmallBytes || !IsPlain(value.dtype())) return Preparation::kCopy;
  // Where the changed rows would cost as much as a copy, or would be kept for good.
  const double changing = bytes * static_cast<double>(num_rows) / static_cast<double>(value.dim(0));
  const bool is_copy_better = changed == nullptr
                                  ? variable.is_borrowed_ || changing > bytes / 2
                                  : static_cast<double>(changed->num_bytes()) > bytes / 2 ||
                                        changed->age() > kMaxChangedRowsAge;
  if (is_copy_better && !RunningSave::Exists() && variable.CanSpareCopy()) {
    return Preparation::kCopy;
  }
  return changed == nullptr ? Preparation::kKeepChangedRows : Preparation::kNone;
}

absl::Status RowWriter::Lock(absl::Span<Variable* const> variables, int64_t num_rows,
                             RowSlices slices) {
  variables_.assign(variables.begin(), variables.end());
  if (slices == RowSlices::kWholeRows) {
    RETURN_IF_ERROR(LockEither(variables, num_rows, Mode::kWrite, Mode::kWriteRows));
    const auto is_ready = [&](const Variable* variable) {
      return PreparationOf(*variable, num_rows) == Preparation::kNone;
    };
    if (!CanWriteBack() && absl::c_all_of(variables, is_ready)) return absl::OkStatus();
  }
  RETURN_IF_ERROR(LockAndWriteBack(variables));
  for (Variable* variable : locks_.variables()) {
    const Preparation preparation = PreparationOf(*variable, num_rows);
    if (preparation == Preparation::kCopy) {
      RETURN_IF_ERROR(variable->MakeSoleOwner(&pool_, waiter_));
    } else if (preparation == Preparation::kKeepChangedRows) {
      variable->changed_rows_ = std::make_unique<ChangedRows>(variable->value_);
    }
  }
  return absl::OkStatus();
}

absl::Status RowWriter::Apply(absl::Span<const RowOffsets> slices, int64_t width, Update change) {
  if (slices.empty() || width == 0) return absl::OkStatus();
  const auto update = [&](absl::Span<char* const> places, absl::Span<const RowOffsets> part) {
    absl::Status status = change(places, part);
    for (size_t v = 0; v < places.size(); ++v) {
      variables_[v]->floor().NoteWritten(variables_[v]->dtype(), places[v], part, width);
    }
    return status;
  };
  Tables tables;
  bool keeps_changed_rows = false;
  for (Variable* variable : variables_) {
    tables.push_back(variable->value_.mutable_data());
    keeps_changed_rows |= variable->changed_rows_ != nullptr;
    if (variable->changed_rows_ == nullptr && variable->is_borrowed_)
      variable->is_borrowed_ = false;
  }
  if (row_locks_.empty() && !keeps_changed_rows) return update(tables, slices);

  const StripedRows rows(slices, width, RowWidth(variables_.front()->value_));
  const double nanos = EstimateNanos(static_cast<int64_t>(slices.size() * tables.size()), width);
  const int num_shards = static_cast<int>(
      std::clamp<double>(nanos / kMinShardNanos, 1, std::min(pool_.num_threads(), kNumStripes)));
  if (keeps_changed_rows) RETURN_IF_ERROR(AddChangedRows(rows, num_shards));
  const auto prefetch = [&](int /*stripe*/, absl::Span<const RowOffsets> next) {
    for (const Variable* variable : variables_) Prefetch(variable->value_, next, width);
  };
  std::array<absl::Status, kNumStripes> outcomes;
  pool_.RunShards(num_shards, [&](int shard) {
    rows.Visit(shard, num_shards, row_locks_, prefetch,
               [&](int stripe, absl::Span<const RowOffsets> part) {
                 outcomes[shard].Update(keeps_changed_rows
                                            ? UpdateChangedRows(rows, stripe, part, update)
                                            : update(tables, part));
               });
  });
  for (int shard = 0; shard < num_shards; ++shard) RETURN_IF_ERROR(outcomes[shard]);
  return absl::OkStatus();
}

// A pass of its own, which changes no value, so that a lack of memory leaves no update half done.
absl::Status RowWriter::AddChangedRows(const StripedRows& rows, int num_shards) {
  std::atomic<Variable*> short_of_memory = nullptr;  // RunShards orders it.
  const auto add = [&](int stripe, absl::Span<const RowOffsets> part) {
    for (Variable* variable : locks_.variables()) {
      if (variable->changed_rows_ == nullptr) continue;
      for (const RowOffsets& slice : part) {
        if (short_of_memory != nullptr) return;
        if (variable->changed_rows_->Add(stripe, rows.RowOf(slice), variable->value_)) continue;
        short_of_memory = variable;
      }
    }
  };
  const auto prefetch = [](int /*stripe*/, absl::Span<const RowOffsets> /*next*/) {};
  pool_.RunShards(num_shards,
                  [&](int shard) { rows.Visit(shard, num_shards, row_locks_, prefetch, add); });
  Variable* const variable = short_of_memory;
  if (variable == nullptr) return absl::OkStatus();
  return variable->AwaitReaders(
      OutOfMemory(absl::StrCat("updating ", variable->name(), " while its old value is in use")),
      waiter_);
}

absl::Status RowWriter::UpdateChangedRows(const StripedRows& rows, int stripe,
                                          absl::Span<const RowOffsets> slices,
                                          Update update) const {
  const int64_t element_size = DataTypeSize(variables_.front()->dtype());
  Tables tables(variables_.size());
  for (const RowOffsets& slice : slices) {
    const int64_t row = rows.RowOf(slice);
    for (size_t v = 0; v < variables_.size(); ++v) {
      Variable& variable = *variables_[v];
      tables[v] = variable.changed_rows_ != nullptr
                      ? variable.changed_rows_->Find(stripe, row)
                      : variable.value_.mutable_data() + row * element_size;
    }
    RETURN_IF_ERROR(update(tables, {{slice.target - row, slice.source}}));
  }
  return absl::OkStatus();
}

}  // namespace tensord
