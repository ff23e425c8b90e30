#include "tensord/lib/kernels/input/example_dataset_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/read_ahead.h"
#include "tensord/lib/kernels/input/example_batch.h"
#include "tensord/lib/kernels/input/example_parser.h"
#include "tensord/lib/kernels/input/feature_set.h"
#include "tensord/lib/kernels/ragged/ragged_tensor.h"
#include "tensord/lib/kernels/sparse/serialization.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

// Each element is a batch of examples, and becomes one component for each feature, by sorted key.
class ParseExampleDataset final : public Dataset {
 public:
  explicit ParseExampleDataset(DatasetArgs& args)
      : Dataset(args.definition()),
        parallelism_(args.Int("num_parallel_calls")),
        determinism_(args.attrs()),
        defaults_(args.List("dense_defaults").begin(), args.List("dense_defaults").end()) {
    args.Require(parallelism_ > 0 || parallelism_ == kAutotune,
                 "num_parallel_calls must be greater than zero.");
    args.Require(source()->types() == std::vector{DataType::kString},
                 "Examples are parsed from strings, not from ", TypesText(source()->types()));
    FeatureSpecs specs(args.attrs(), FeatureSpecs::kOfExample);
    if (args.status().ok()) args.Reject(SetFeatures(std::move(specs), args.attrs()));
    set_cardinality(source()->cardinality());
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    ReadAhead::Options options;
    options.parallelism = options.capacity = parallelism_;
    options.deterministic = determinism_.In(context.pipeline);
    options.threads = ReadAhead::Threads::kUnlessQuick;
    return std::make_unique<ReadAhead>(
        context, source(), options,
        [this](IteratorContext& worker, Element& element) { return Parse(worker, element); });
  }

 private:
  absl::Status SetFeatures(FeatureSpecs specs, const Attrs& attrs) {
    std::vector<std::string> keys;
    for (const auto& [attr, count] : {std::pair("sparse_keys", specs.num_sparse),
                                      {"dense_keys", specs.num_dense},
                                      {"ragged_keys", specs.num_ragged}}) {
      const std::vector<std::string> part = attrs.Strings(attr);
      if (part.size() != static_cast<size_t>(count)) {
        return InvalidArgument("Expected len(", attr, ") to be ", count, ", got ", part.size());
      }
      keys.insert(keys.end(), part.begin(), part.end());
    }
    RETURN_IF_ERROR(CheckDefaults(specs, defaults_));
    order_.resize(keys.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::sort(order_.begin(), order_.end(), [&](int a, int b) { return keys[a] < keys[b]; });
    ASSIGN_OR_RETURN(features_, FeatureSet::Make(std::move(specs), std::move(keys)));
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Parse(IteratorContext& context, Element& element) const {
    ASSIGN_OR_RETURN(
        const std::vector<Tensor> results,
        ParseFeatures(*features_, ExampleBatch(element[0]), defaults_, context.pipeline.pool()));
    element.clear();
    for (const int f : order_) {
      ASSIGN_OR_RETURN(element.emplace_back(), Component(results, f));
    }
    return true;
  }

  absl::StatusOr<Tensor> Component(const std::vector<Tensor>& results, int f) const {
    const FeatureSpecs& specs = features_->specs();
    // A sparse feature's shape, or any other's values.
    const int last = 2 * specs.num_sparse + f;
    if (specs.all[f].form == FeatureSpec::Form::kDense) return results[last];
    if (specs.all[f].form == FeatureSpec::Form::kRagged) {
      ASSIGN_OR_RETURN(RaggedTensor ragged,
                       RaggedTensor::Make({results[last + specs.num_ragged], results[last]}));
      return Tensor::Scalar(std::move(ragged).ToVariant());
    }
    ASSIGN_OR_RETURN(const SparseTensor sparse,
                     SparseTensor::Make(results[f], results[specs.num_sparse + f], results[last]));
    return SerializeSparse({&sparse, 1}, Shape(), DataType::kVariant);
  }

  const int64_t parallelism_;
  const Determinism determinism_;
  const std::vector<Tensor> defaults_;
  std::shared_ptr<const FeatureSet> features_;
  std::vector<int> order_;
};

}  // namespace

void RegisterExampleDatasetOps(OpRegistry& ops) {
  ops.Add<DatasetOp<ParseExampleDataset>>("ParseExampleDataset")
      .Add<DatasetOp<ParseExampleDataset>>("ParseExampleDatasetV2");
}

}  // namespace tensord
