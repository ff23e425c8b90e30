#include "tensord/lib/kernels/data/dataset.h"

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

int64_t RepeatedCardinality(int64_t cardinality, int64_t count) {
  if (cardinality == 0 || count == 0) return 0;
  if (count < 0) return Dataset::kInfinite;
  if (cardinality < 0) return cardinality;
  int64_t product = 0;
  return __builtin_mul_overflow(cardinality, count, &product) ? Dataset::kUnknown : product;
}

}  // namespace tensord
