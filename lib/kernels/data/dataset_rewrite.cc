#include "tensord/lib/kernels/data/dataset_rewrite.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tensord/lib/kernels/data/dataset_graph.h"

namespace tensord {
namespace {

// Each use has an iterator, so a few datasets that share sources could need any amount of memory.
constexpr int kMaxUses = 1 << 20;

class ShuffleUnsharer {
 public:
  explicit ShuffleUnsharer(const Context& context) : context_(context) {}

  absl::StatusOr<DatasetPtr> Rewrite(const DatasetPtr& dataset) {
    if (++num_uses_ > kMaxUses) {
      return ResourceExhausted("A pipeline may use datasets at most ", kMaxUses, " times");
    }
    std::vector<DatasetPtr> sources;
    for (const DatasetPtr& source : dataset->sources()) {
      ASSIGN_OR_RETURN(sources.emplace_back(), Rewrite(source));
    }
    const bool is_shuffle =
        dataset->op() == "ShuffleDataset" || dataset->op() == "ShuffleAndRepeatDataset";
    const bool is_shared = is_shuffle && !seen_.insert(dataset.get()).second;
    if (!is_shared && sources == dataset->sources()) return dataset;
    return RemakeDataset(context_, *dataset, dataset->ExportNode(), sources);
  }

 private:
  const Context& context_;
  absl::flat_hash_set<const Dataset*> seen_;
  int num_uses_ = 0;
};

}  // namespace

absl::StatusOr<DatasetPtr> RemakeDataset(const Context& context, const Dataset& dataset,
                                         const tensorflow::NodeDef& node,
                                         const std::vector<DatasetPtr>& sources) {
  std::vector<Tensor> inputs = dataset.definition().inputs;
  for (size_t i = 0; i < sources.size(); ++i) inputs[i] = WrapDataset(sources[i]);
  return MakeDataset(context, node, dataset.definition().library, std::move(inputs));
}

absl::StatusOr<DatasetPtr> DatasetToRead(const Context& context, const Tensor& variant) {
  ASSIGN_OR_RETURN(const DatasetPtr dataset,
                   UnwrapDataset(context.step(), context.device(), variant));
  return ShuffleUnsharer(context).Rewrite(dataset);
}

}  // namespace tensord
