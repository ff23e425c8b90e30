#ifndef TENSORD_LIB_KERNELS_TABLE_DENSE_TABLE_H_
#define TENSORD_LIB_KERNELS_TABLE_DENSE_TABLE_H_

#include <cstdint>
#include <memory>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/array/row_copier.h"
#include "tensord/lib/kernels/table/lookup_table.h"
#include "tensord/platform/status.h"

namespace tensord {

// A mutable table whose keys and values are scalars or vectors. A checkpoint holds its buckets as
// they are, empty ones too, so the hash and the order of probing must be stock's.
class DenseTable final : public LookupTable {
 public:
  struct Options {
    // Two keys that mark buckets, and so cannot be used. Without the second, nothing is removed.
    Tensor empty_key;
    Tensor deleted_key;
    DataType value_dtype = DataType::kInvalid;
    Shape value_shape;
    int64_t initial_num_buckets = 0;
    float max_load_factor = 0;
  };

  static absl::StatusOr<std::shared_ptr<LookupTable>> Create(const Options& options);

  const Options& options() const { return options_; }

  absl::Status Import(const Tensor& keys, const Tensor& values, VariableWaiter* waiter) override;

 private:
  static constexpr int64_t kNowhere = -1;

  struct Probe {
    int64_t found = kNowhere;
    int64_t vacant = kNowhere;  // Where the key would be inserted.
  };

  DenseTable(const TableSpec& spec, const Options& options);

  int64_t CountEntries() const override { return num_entries_; }
  absl::Status CheckFind(const Tensor& keys) const override;
  void Locate(const Tensor& keys, int64_t first, absl::Span<const char*> values) const override;
  absl::Status InsertEntries(const Tensor& keys, const Tensor& values) override;
  absl::Status RemoveEntries(const Tensor& keys) override;
  absl::StatusOr<TableEntries> ExportEntries() const override { return buckets_; }

  int64_t num_buckets() const { return buckets_.keys.dim(0); }
  int64_t CountKeys(const Tensor& keys) const { return keys.num_elements() / key_size_; }
  const char* KeyAt(const Tensor& keys, int64_t i) const {
    return keys.data() + i * copy_key_.bytes();
  }
  uint64_t Hash(const char* key) const;
  bool AreEqual(const char* a, const char* b) const;
  bool IsEmpty(const char* key) const { return AreEqual(key, options_.empty_key.data()); }
  bool IsDeleted(const char* key) const {
    return options_.deleted_key.has_value() && AreEqual(key, options_.deleted_key.data());
  }

  Probe Search(const char* key) const;
  // The buckets are not shared, and one is vacant.
  void Store(const Tensor& keys, const Tensor& values, int64_t i);
  absl::Status MakeRoom(int64_t more_entries);
  absl::Status Rebuild(int64_t num_buckets);

  const Options options_;
  const int64_t key_size_;
  const RowCopier copy_key_;
  const RowCopier copy_value_;

  // Two matrices with a row for each bucket. An export shares them until the next write.
  TableEntries buckets_;
  int64_t num_entries_ = 0;
  int64_t num_deleted_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_TABLE_DENSE_TABLE_H_
