#ifndef TENSORD_LIB_KERNELS_TABLE_LOOKUP_TABLE_H_
#define TENSORD_LIB_KERNELS_TABLE_LOOKUP_TABLE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/types/span.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/framework/variable_lock.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// What a table holds. Keys are int32, int64 or strings; values may have any type.
struct TableSpec {
  DataType key_dtype = DataType::kInvalid;
  DataType value_dtype = DataType::kInvalid;
  Shape key_shape;
  Shape value_shape;

  // Whether a table can have this spec.
  absl::Status Validate() const;
  absl::Status CheckTypes(DataType keys, DataType values) const;
  // The shape of the values that go with `keys`, whose shape must end with `key_shape`.
  absl::StatusOr<Shape> ShapeOfValues(const Tensor& keys) const;
  // That there is one value for each key.
  absl::Status CheckEntries(const Tensor& keys, const Tensor& values) const;
};

struct TableEntries {
  Tensor keys;
  Tensor values;
};

// A map from keys to values of a fixed shape. Each call checks its arguments before it changes
// anything, and is atomic. Readers run side by side. A call that takes a waiter may be busy, as
// variable_lock.h explains. Thread-safe.
class LookupTable : public Resource {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow6lookup15LookupInterfaceE";

  const TableSpec& spec() const { return spec_; }
  virtual int64_t size() const { return size_.load(std::memory_order_relaxed); }

  // `fallback` is one value for all missing keys, or one for each key.
  absl::StatusOr<Tensor> Find(ThreadPool& pool, const Tensor& keys, const Tensor& fallback,
                              VariableWaiter* waiter) const;
  // Of equal keys the last one counts.
  absl::Status Insert(const Tensor& keys, const Tensor& values, VariableWaiter* waiter);
  absl::Status Remove(const Tensor& keys, VariableWaiter* waiter);

  // In the form that stock's table of the same kind has in a checkpoint.
  absl::StatusOr<TableEntries> Export(VariableWaiter* waiter) const;
  // Replaces everything with what Export gave.
  virtual absl::Status Import(const Tensor& keys, const Tensor& values, VariableWaiter* waiter) = 0;

 protected:
  // `spec` is valid.
  explicit LookupTable(TableSpec spec) : spec_(std::move(spec)) {}

  // Guards a subclass's state. The methods below are called with one held, and with checked shapes.
  class Lock {
   public:
    Lock(const LookupTable& table, VariableLock::Mode mode, VariableWaiter* waiter);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

    // Busy unless it is held.
    absl::Status status() const { return is_held_ ? absl::OkStatus() : VariableBusy(); }

   private:
    const LookupTable& table_;
    const VariableLock::Mode mode_;
    const bool is_held_;
  };

  virtual int64_t CountEntries() const = 0;
  // Whether these keys may be looked up.
  virtual absl::Status CheckFind(const Tensor& keys) const = 0;
  // Points to the value of each key from `first` on, or to null.
  virtual void Locate(const Tensor& keys, int64_t first, absl::Span<const char*> values) const = 0;
  virtual absl::Status InsertEntries(const Tensor& keys, const Tensor& values) = 0;
  virtual absl::Status RemoveEntries(const Tensor& keys) = 0;
  virtual absl::StatusOr<TableEntries> ExportEntries() const = 0;

 private:
  const TableSpec spec_;
  const std::shared_ptr<VariableLock> lock_ = std::make_shared<VariableLock>();
  mutable std::atomic<int64_t> size_ = 0;  // As the last writer left it. Read without the lock.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_TABLE_LOOKUP_TABLE_H_
