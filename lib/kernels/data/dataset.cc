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

}  // namespace tensord
