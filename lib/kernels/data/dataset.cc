#include "tensord/lib/kernels/data/dataset.h"

#include <limits>

#include "absl/container/flat_hash_set.h"

namespace tensord {
namespace {

void WalkUnseen(const Dataset& dataset, absl::flat_hash_set<const Dataset*>& seen,
                absl::FunctionRef<void(const Dataset&)> visit) {
  if (!seen.insert(&dataset).second) return;
  for (const DatasetPtr& source : dataset.sources()) WalkUnseen(*source, seen, visit);
  visit(dataset);
}

}  // namespace

void Dataset::Walk(absl::FunctionRef<void(const Dataset&)> visit) const {
  absl::flat_hash_set<const Dataset*> seen;
  WalkUnseen(*this, seen, visit);
}

absl::Status Dataset::At(IteratorContext& /*context*/, int64_t /*index*/,
                         Element& /*element*/) const {
  return Unimplemented("Random access is not implemented for dataset ", op());
}

absl::Status Dataset::CheckIndex(const IteratorContext& context, int64_t index) const {
  if (cardinality_ >= 0) {
    return index >= 0 && index < cardinality_ ? absl::OkStatus()
                                              : IndexOutOfRange(index, cardinality_);
  }
  if (context.shuffle_keys != nullptr && index >= 0) return absl::OkStatus();
  return FailedPrecondition("Dataset of type ", op(), " has ",
                            cardinality_ == kInfinite ? "infinite" : "unknown",
                            " cardinality, which does not support random access.");
}

int64_t ScaledIndex(int64_t index, int64_t scale, int64_t offset) {
  int64_t result = 0;
  const bool overflows = __builtin_mul_overflow(index, scale, &result) ||
                         __builtin_add_overflow(result, offset, &result);
  return overflows ? std::numeric_limits<int64_t>::max() : result;
}

absl::Status IndexOutOfRange(int64_t index, int64_t size) {
  return OutOfRange("Index out of range [0, ", size, "):", index);
}

int64_t RepeatedCardinality(int64_t cardinality, int64_t count) {
  if (cardinality == 0 || count == 0) return 0;
  if (count < 0) return Dataset::kInfinite;
  if (cardinality < 0) return cardinality;
  int64_t product = 0;
  return __builtin_mul_overflow(cardinality, count, &product) ? Dataset::kUnknown : product;
}

}  // namespace tensord
