#include "tensord/lib/kernels/table/dense_table.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "absl/base/prefetch.h"
#include "absl/numeric/bits.h"
#include "tensord/lib/kernels/strings/string_tensors.h"
#include "tensord/platform/hash.h"

namespace tensord {
namespace {

absl::Status CheckNumBuckets(int64_t count) {
  if (count >= 4 && absl::has_single_bit(static_cast<uint64_t>(count))) return absl::OkStatus();
  return InvalidArgument("Number of buckets must be at least 4 and a power of 2, got: ", count);
}

absl::Status Unshare(Tensor& tensor) {
  if (tensor.IsSoleOwner()) return absl::OkStatus();
  ASSIGN_OR_RETURN(tensor, tensor.Clone());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<LookupTable>> DenseTable::Create(const Options& options) {
  const Tensor& empty = options.empty_key;
  const Tensor& deleted = options.deleted_key;
  if (!(options.max_load_factor > 0 && options.max_load_factor < 1)) {
    return InvalidArgument("max_load_factor must be between 0 and 1, got: ",
                           options.max_load_factor);
  }
  if (options.value_shape.rank() > 1) {
    return InvalidArgument("A value must be a scalar or a vector, got shape ", options.value_shape);
  }
  if (empty.rank() > 1 || empty.num_elements() == 0) {
    return InvalidArgument("Empty key must be a scalar or a vector with elements, got shape ",
                           empty.shape());
  }
  if (deleted.has_value() && deleted.shape() != empty.shape()) {
    return InvalidArgument("Empty and deleted keys must have same shape, got shapes: ",
                           empty.shape(), " and ", deleted.shape());
  }
  RETURN_IF_ERROR(CheckNumBuckets(options.initial_num_buckets));
  const TableSpec spec = {empty.dtype(), options.value_dtype, empty.shape(), options.value_shape};
  RETURN_IF_ERROR(spec.Validate());

  std::shared_ptr<DenseTable> table(new DenseTable(spec, options));
  if (table->IsDeleted(empty.data())) {
    return InvalidArgument("Empty and deleted keys cannot be equal");
  }
  RETURN_IF_ERROR(table->Rebuild(options.initial_num_buckets));
  return table;
}

DenseTable::DenseTable(const TableSpec& spec, const Options& options)
    : LookupTable(spec),
      options_(options),
      key_size_(options_.empty_key.num_elements()),
      copy_key_(spec.key_dtype, key_size_),
      copy_value_(spec.value_dtype, spec.value_shape.num_elements()) {}

uint64_t DenseTable::Hash(const char* key) const {
  const auto of_element = [&](int64_t i) -> uint64_t {
    if (spec().key_dtype == DataType::kInt64) return reinterpret_cast<const int64_t*>(key)[i];
    if (spec().key_dtype == DataType::kInt32) return reinterpret_cast<const int32_t*>(key)[i];
    return Hash64(reinterpret_cast<const std::string*>(key)[i]);
  };
  if (key_size_ == 1) return of_element(0);
  uint64_t hash = 0;
  for (int64_t i = 0; i < key_size_; ++i) hash = Hash64Combine(hash, of_element(i));
  return hash;
}

bool DenseTable::AreEqual(const char* a, const char* b) const {
  if (copy_key_.bytes() == 8) return std::memcmp(a, b, 8) == 0;  // Inlined.
  if (spec().key_dtype != DataType::kString) return std::memcmp(a, b, copy_key_.bytes()) == 0;
  const auto* texts = reinterpret_cast<const std::string*>(a);
  return std::equal(texts, texts + key_size_, reinterpret_cast<const std::string*>(b));
}

// Steps of 1, 2, 3 and so on reach every bucket.
DenseTable::Probe DenseTable::Search(const char* key) const {
  const int64_t count = num_buckets();
  Probe probe;
  uint64_t position = Hash(key);
  for (int64_t step = 1; step <= count; position += step++) {
    const auto bucket = static_cast<int64_t>(position & (count - 1));
    const char* const there = KeyAt(buckets_.keys, bucket);
    if (AreEqual(there, key)) return {bucket, kNowhere};
    const bool is_empty = IsEmpty(there);
    if (probe.vacant == kNowhere && (is_empty || IsDeleted(there))) probe.vacant = bucket;
    if (is_empty) break;
  }
  return probe;
}

absl::Status DenseTable::CheckFind(const Tensor& keys) const {
  const int64_t count = CountKeys(keys);
  if (const int64_t batch = keys.rank() == 0 ? 1 : keys.dim(0); count != batch) {
    Shape wanted = spec().key_shape;
    wanted.Insert(0, batch);
    return InvalidArgument("Expected key shape ", wanted, " got ", keys.shape());
  }
  for (int64_t i = 0; i < count; ++i) {
    const char* const key = KeyAt(keys, i);
    if (IsEmpty(key) || IsDeleted(key)) {
      return InvalidArgument("Using the ", IsEmpty(key) ? "empty_key" : "deleted_key",
                             " as a table key is not allowed");
    }
  }
  return absl::OkStatus();
}

void DenseTable::Locate(const Tensor& keys, int64_t first, absl::Span<const char*> values) const {
  for (const char*& value : values) {
    const int64_t bucket = Search(KeyAt(keys, first++)).found;
    value = bucket == kNowhere ? nullptr : buckets_.values.data() + bucket * copy_value_.bytes();
    absl::PrefetchToLocalCache(value);
  }
}

void DenseTable::Store(const Tensor& keys, const Tensor& values, int64_t i) {
  const Probe probe = Search(KeyAt(keys, i));
  int64_t bucket = probe.found;
  if (bucket == kNowhere) {
    bucket = probe.vacant;
    if (IsDeleted(KeyAt(buckets_.keys, bucket))) --num_deleted_;
    ++num_entries_;
    copy_key_(keys.data(), i, buckets_.keys.mutable_data(), bucket);
  }
  copy_value_(values.data(), i, buckets_.values.mutable_data(), bucket);
}

absl::Status DenseTable::Rebuild(int64_t num_buckets) {
  if (spec().key_dtype == DataType::kString) {
    RETURN_IF_ERROR(
        CheckTextFits(static_cast<double>(num_buckets) * TextBytes(options_.empty_key)));
  }
  const Shape value_shape = {num_buckets, spec().value_shape.num_elements()};
  ASSIGN_OR_RETURN(Tensor keys, Tensor::Allocate(spec().key_dtype, {num_buckets, key_size_}));
  ASSIGN_OR_RETURN(Tensor values, Tensor::Zeros(spec().value_dtype, value_shape));
  for (int64_t i = 0; i < num_buckets; ++i)
    copy_key_(options_.empty_key.data(), 0, keys.mutable_data(), i);

  const TableEntries old = std::exchange(buckets_, {std::move(keys), std::move(values)});
  num_entries_ = 0;
  num_deleted_ = 0;
  for (int64_t i = 0; i < CountKeys(old.keys); ++i) {
    const char* const key = KeyAt(old.keys, i);
    if (!IsEmpty(key) && !IsDeleted(key)) Store(old.keys, old.values, i);
  }
  return absl::OkStatus();
}

// It grows just when stock's does. Stock never clears deleted buckets without growing, though, and
// so slows down and then fails when they have taken the place of the empty ones.
absl::Status DenseTable::MakeRoom(int64_t more_entries) {
  const int64_t needed = num_entries_ + more_entries;
  int64_t count = num_buckets();
  while (needed >= count ||
         static_cast<float>(needed) > static_cast<float>(count) * options_.max_load_factor) {
    if (__builtin_mul_overflow(count, 2, &count)) {
      return ResourceExhausted("OOM: max_load_factor ", options_.max_load_factor,
                               " needs too many buckets");
    }
  }
  if (count > num_buckets() || 2 * num_deleted_ > count - needed + 1) return Rebuild(count);
  RETURN_IF_ERROR(Unshare(buckets_.keys));
  return Unshare(buckets_.values);
}

absl::Status DenseTable::InsertEntries(const Tensor& keys, const Tensor& values) {
  RETURN_IF_ERROR(CheckFind(keys));
  RETURN_IF_ERROR(MakeRoom(CountKeys(keys)));
  for (int64_t i = 0; i < CountKeys(keys); ++i) Store(keys, values, i);
  return absl::OkStatus();
}

absl::Status DenseTable::RemoveEntries(const Tensor& keys) {
  if (!options_.deleted_key.has_value()) return FailedPrecondition("The table has no deleted_key");
  RETURN_IF_ERROR(CheckFind(keys));
  RETURN_IF_ERROR(Unshare(buckets_.keys));
  for (int64_t i = 0; i < CountKeys(keys); ++i) {
    const int64_t bucket = Search(KeyAt(keys, i)).found;
    if (bucket == kNowhere) continue;
    copy_key_(options_.deleted_key.data(), 0, buckets_.keys.mutable_data(), bucket);
    --num_entries_;
    ++num_deleted_;
  }
  return absl::OkStatus();
}

absl::Status DenseTable::Import(const Tensor& keys, const Tensor& values, VariableWaiter* waiter) {
  RETURN_IF_ERROR(spec().CheckTypes(keys.dtype(), values.dtype()));
  if (keys.rank() != 2 || keys.dim(1) != key_size_) {
    return InvalidArgument("Expected key shape [buckets,", key_size_, "] got ", keys.shape());
  }
  if (const Shape shape = {keys.dim(0), spec().value_shape.num_elements()};
      values.shape() != shape) {
    return InvalidArgument("Expected shape ", shape, " for value, got ", values.shape());
  }
  RETURN_IF_ERROR(CheckNumBuckets(keys.dim(0)));
  const Lock lock(*this, VariableLock::Mode::kWrite, waiter);
  RETURN_IF_ERROR(lock.status());
  buckets_ = {keys, values};
  num_entries_ = 0;
  num_deleted_ = 0;
  for (int64_t i = 0; i < num_buckets(); ++i) {
    if (!IsEmpty(KeyAt(keys, i))) ++(IsDeleted(KeyAt(keys, i)) ? num_deleted_ : num_entries_);
  }
  return absl::OkStatus();
}

}  // namespace tensord
