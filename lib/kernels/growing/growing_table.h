#ifndef TENSORD_LIB_KERNELS_GROWING_GROWING_TABLE_H_
#define TENSORD_LIB_KERNELS_GROWING_GROWING_TABLE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/kernels/growing/part_coding.h"
#include "tensord/lib/kernels/growing/table_contents.h"
#include "tensord/lib/kernels/growing/table_mark.h"
#include "tensord/lib/kernels/table/lookup_table.h"
#include "tensord/platform/mutex.h"

namespace tensord {

class KeyBursts;

// One shard of a `tensord.embedding.Table`. It stands in for a MutableHashTable from a key to its
// row's step and values, and stock's ops can read it as one. Only the calls below change it.
//
// The first of them gives it its layout, and until `Replace` one whose mark differs fails. Lookups
// and updates run side by side, and each row changes atomically. A call that fails has changed
// nothing, and any may be busy, as variable_lock.h explains. Thread-safe.
class GrowingTable final : public LookupTable {
 public:
  using Keys = absl::Span<const int64_t>;
  using Readers = std::vector<std::unique_ptr<PartReader>>;

  struct Statistics {
    int64_t rows = 0;
    int64_t waiting = 0;
    int64_t bytes = 0;
    int64_t admissions = 0;
    int64_t evictions = 0;
    int64_t last_step = 0;
  };

  // A part of a checkpoint. `load` gives all its bytes, in order.
  struct SavedPart {
    PartHeader header;
    std::function<absl::Status(PartLoader&)> load;
    bool is_freed = false;  // It is in memory until then, so loading it needs little more.
  };

  // `spec` is valid, and has a vector of int32 for each int64.
  GrowingTable(std::string name, const TableSpec& spec);

  const std::string& name() const { return name_; }
  int64_t size() const override { return statistics().rows; }
  Statistics statistics() const;
  // For a table that has been loaded to take the place of another.
  void ResumeCounting(const Statistics& other);
  // One that fits the table as it is. Null until it has a layout.
  std::optional<TableMark> OwnMark() const;

  // `rows` and `gradients` have the mark's width for each key. `step` counts from 1.
  absl::Status FindRows(const Context& context, const TableMark& mark, Keys keys, float* rows);
  absl::Status UpdateRows(const Context& context, const TableMark& mark, Keys keys,
                          const float* gradients, float learning_rate, int64_t step);
  absl::Status AssignRows(const Context& context, const TableMark& mark, Keys keys,
                          const float* rows, int64_t step);
  absl::Status RemoveRows(const Context& context, const TableMark& mark, Keys keys, int64_t step);

  // The parts of the mark's shard, all of one moment between two updates. Until they have been
  // read, updates copy the rows that they change, and wait if those are a sixteenth of the table.
  absl::StatusOr<Readers> Snapshot(const TableMark& mark, VariableWaiter* waiter);
  // Drops the rows first, so that it needs no room for both. All other calls wait meanwhile. If a
  // part then cannot be loaded, the table is left empty, and the error says so.
  absl::Status Replace(const TableMark& mark, absl::Span<const SavedPart> parts,
                       VariableWaiter* waiter);

  absl::Status Import(const Tensor& keys, const Tensor& values, VariableWaiter* waiter) override;

 private:
  using Contents = std::shared_ptr<TableContents>;

  int64_t CountEntries() const override { return size(); }
  absl::Status CheckFind(const Tensor& /*keys*/) const override { return absl::OkStatus(); }
  void Locate(const Tensor& keys, int64_t first, absl::Span<const char*> values) const override;
  absl::Status InsertEntries(const Tensor& keys, const Tensor& values) override;
  absl::Status RemoveEntries(const Tensor& keys) override;
  absl::StatusOr<TableEntries> ExportEntries() const override;

  absl::Status Refusal() const;
  absl::Status CheckWidth(const RowLayout& layout) const;
  Contents contents() const ABSL_LOCKS_EXCLUDED(mu_);
  void set_contents(Contents contents) ABSL_LOCKS_EXCLUDED(mu_);
  absl::StatusOr<Contents> ContentsFor(const TableMark& mark) ABSL_LOCKS_EXCLUDED(mu_);
  // Calls `change` once there is room for whatever it may add or copy. Only with `rows` may it add
  // any.
  absl::Status Change(const Context& context, const TableMark& mark, Keys keys, const float* rows,
                      absl::FunctionRef<void(TableContents&, const KeyBursts&)> change);

  const std::string name_;
  mutable Mutex mu_;
  Contents contents_ ABSL_GUARDED_BY(mu_);  // Null until it has a layout.
  // These are only counters.
  std::atomic<int64_t> admissions_ = 0;
  std::atomic<int64_t> evictions_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_GROWING_TABLE_H_
