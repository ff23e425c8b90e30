#include "tensord/lib/kernels/data/map_function.h"

#include <cstdint>
#include <utility>

namespace tensord {

MapFunction::MapFunction(DatasetArgs& args)
    : function_(args.Function("f", "other_arguments")),
      preserves_cardinality_(args.attrs().Bool("preserve_cardinality")) {}

absl::StatusOr<bool> MapFunction::operator()(IteratorContext& context, Element& element) const {
  absl::StatusOr<Element> results = function_.Call(context, std::move(element));
  if (absl::IsOutOfRange(results.status())) {
    if (!preserves_cardinality_) return false;
    return InvalidArgument("Function invocation produced OutOfRangeError: ",
                           results.status().message());
  }
  ASSIGN_OR_RETURN(element, std::move(results));
  return true;
}

int64_t ReadParallelism(DatasetArgs& args) {
  const int64_t parallelism = args.Int("num_parallel_calls");
  args.Require(parallelism > 0 || parallelism == kAutotune,
               "num_parallel_calls must be greater than zero.");
  return parallelism;
}

}  // namespace tensord
