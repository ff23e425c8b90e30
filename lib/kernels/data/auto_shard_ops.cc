#include "tensord/lib/kernels/data/auto_shard_ops.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/data/dataset_graph.h"
#include "tensord/lib/kernels/data/dataset_rewrite.h"

namespace tensord {
namespace {

using tensorflow::NodeDef;

// Each list has the names of ops, without "Dataset" and the version.
constexpr std::string_view kReaders = "FixedLengthRecord TextLine TFRecord";
constexpr std::string_view kFlatteners =
    "FlatMap Interleave ParallelInterleave LegacyParallelInterleave";
// To shard the source of one of these is to shard it.
constexpr std::string_view kShardThrough =
    "Batch Cache Concatenate Filter Finalize Map MapAndBatch MaxIntraOpParallelism Model Optimize "
    "Options PaddedBatch ParallelBatch ParallelMap ParseExample Prefetch PrivateThreadPool Rebatch "
    "Repeat Shard Shuffle ShuffleAndRepeat Skip Take Window Zip";
constexpr std::string_view kBatchers = "Batch PaddedBatch ParallelBatch MapAndBatch";
constexpr std::string_view kKeepBatchSize =
    "AssertCardinality Cache Concatenate Filter Finalize Map Model Optimize Options ParallelMap "
    "ParseExample Prefetch Repeat Shard Shuffle ShuffleAndRepeat Skip Take Zip";

bool IsOneOf(std::string_view op, std::string_view names) {
  const size_t end = op.find("Dataset");
  for (const std::string_view name : absl::StrSplit(names, ' ')) {
    if (end != std::string_view::npos && op.substr(0, end) == name) return true;
  }
  return false;
}

bool ReadsFilesInFunction(const Dataset& dataset) {
  const Dataset::Definition& definition = dataset.definition();
  if (!definition.library) return false;
  std::vector<std::string_view> names;
  AppendCallees(definition.kind->node, names);
  const tensorflow::FunctionDefLibrary functions = definition.library->Reachable(names);
  for (const tensorflow::FunctionDef& function : functions.function()) {
    for (const NodeDef& node : function.node_def()) {
      if (IsOneOf(node.op(), kReaders)) return true;
    }
  }
  return false;
}

// Makes a pipeline anew with a shard in it, in the place that TensorFlow chooses.
class Sharder {
 public:
  using Result = absl::StatusOr<DatasetPtr>;

  Sharder(const Context& context, int64_t num_workers, int64_t index)
      : context_(context), num_workers_(num_workers), index_(index) {}

  // Shards the names of the files. NOT_FOUND unless every source is a list of such.
  Result ByFile(const DatasetPtr& dataset) {
    const std::string& op = dataset->op();
    if (op == "AssertCardinalityDataset") return ByFile(dataset->source());
    if (!IsOneOf(op, kFlatteners) && !IsOneOf(op, kShardThrough)) {
      return NotFound("Found an unshardable source dataset: ", op,
                      ". Only AutoShardPolicy.DATA or OFF suits this pipeline.");
    }
    if (!ReadsFilesInFunction(*dataset)) return MapSources(dataset, &Sharder::ByFile);
    // Workers may shuffle differently, so the shuffle must come after the shard.
    shuffle_ = nullptr;
    ASSIGN_OR_RETURN(DatasetPtr files, WithoutShuffles(dataset->source()));
    ASSIGN_OR_RETURN(files, Shard(files));
    if (shuffle_ != nullptr) {
      NodeDef node = shuffle_->ExportNode();
      DeclareElements(*files, node);
      ASSIGN_OR_RETURN(files, RemakeDataset(context_, *shuffle_, node, {files}));
    }
    return RemakeDataset(context_, *dataset, dataset->ExportNode(), {files});
  }

  // Every worker makes all the elements, and keeps its share.
  Result ByData(const DatasetPtr& dataset, int64_t num_replicas) {
    if (IsOneOf(dataset->op(), "Prefetch Options Finalize")) {
      ASSIGN_OR_RETURN(const DatasetPtr source, ByData(dataset->source(), num_replicas));
      return RemakeDataset(context_, *dataset, dataset->ExportNode(), {source});
    }
    if (dataset->op() != "RebatchDatasetV2") return Shard(dataset);
    // The older op cuts batches alike on all workers.
    NodeDef node;
    node.set_op("RebatchDataset");
    DeclareElements(*dataset, node);
    for (auto& shape : *(*node.mutable_attr())["output_shapes"].mutable_list()->mutable_shape()) {
      if (shape.dim_size() > 0) shape.mutable_dim(0)->set_size(-1);
    }
    ASSIGN_OR_RETURN(const DatasetPtr rebatched,
                     MakeDataset(context_, node, std::nullopt,
                                 {WrapDataset(dataset->source()), Tensor::Scalar(num_replicas)}));
    return Shard(rebatched);
  }

  // The user has marked the places with shard(SHARD_HINT, SHARD_HINT).
  Result ByHint(const DatasetPtr& dataset) {
    if (dataset->op() != "ShardDataset" ||
        dataset->definition().inputs[1].scalar<int64_t>() != -1) {
      return MapSources(dataset, &Sharder::ByHint);
    }
    ASSIGN_OR_RETURN(const DatasetPtr source, ByHint(dataset->source()));
    return Shard(source);
  }

 private:
  static void DeclareElements(const Dataset& like, NodeDef& node) {
    auto& types = *(*node.mutable_attr())["output_types"].mutable_list();
    types.Clear();
    for (const DataType type : like.types()) types.add_type(ToProto(type));
    auto& shapes = *(*node.mutable_attr())["output_shapes"].mutable_list();
    shapes.Clear();
    for (const PartialShape& shape : like.shapes()) EncodeShape(shape, *shapes.add_shape());
  }

  Result Shard(const DatasetPtr& source) const {
    NodeDef node;
    node.set_op("ShardDataset");
    DeclareElements(*source, node);
    (*node.mutable_attr())["require_non_empty"].set_b(true);
    return MakeDataset(context_, node, std::nullopt,
                       {WrapDataset(source), Tensor::Scalar(num_workers_), Tensor::Scalar(index_)});
  }

  Result WithoutShuffles(const DatasetPtr& dataset) {
    if (!IsOneOf(dataset->op(), "Shuffle")) return MapSources(dataset, &Sharder::WithoutShuffles);
    shuffle_ = dataset;
    return WithoutShuffles(dataset->source());
  }

  Result MapSources(const DatasetPtr& dataset, Result (Sharder::*rewrite)(const DatasetPtr&)) {
    // Sources that are shared make the number of paths grow much faster than that of datasets.
    if (++num_visits_ > kMaxVisits) return ResourceExhausted("The pipeline is too large to shard");
    std::vector<DatasetPtr> sources;
    for (const DatasetPtr& source : dataset->sources()) {
      ASSIGN_OR_RETURN(sources.emplace_back(), (this->*rewrite)(source));
    }
    if (sources == dataset->sources()) return dataset;
    return RemakeDataset(context_, *dataset, dataset->ExportNode(), sources);
  }

  static constexpr int kMaxVisits = 1 << 18;

  const Context& context_;
  const int64_t num_workers_;
  const int64_t index_;
  DatasetPtr shuffle_;  // The last that WithoutShuffles has removed.
  int num_visits_ = 0;
};

struct AutoShard {
  enum class Policy : int64_t { kOff = -1, kAuto = 0, kFile = 1, kData = 2, kHint = 3 };

  explicit AutoShard(const Attrs& attrs)
      : policy(static_cast<Policy>(attrs.Int("auto_shard_policy"))),
        num_replicas(attrs.Int("num_replicas")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input, const Tensor& workers,
                                    const Tensor& worker) const {
    ASSIGN_OR_RETURN(const DatasetPtr dataset,
                     UnwrapDataset(context.step(), context.device(), input));
    ASSIGN_OR_RETURN(const int64_t num_workers, ReadScalar(workers, "num_workers"));
    ASSIGN_OR_RETURN(const int64_t index, ReadScalar(worker, "index"));
    if (num_workers <= 0) return InvalidArgument("num_workers must be greater than zero.");
    if (!InRange(index, num_workers)) {
      return InvalidArgument("index must be between 0 and ", num_workers - 1);
    }
    Sharder sharder(context, num_workers, index);
    ASSIGN_OR_RETURN(DatasetPtr sharded, Apply(sharder, dataset));
    return WrapDataset(std::move(sharded));
  }

  Sharder::Result Apply(Sharder& sharder, const DatasetPtr& dataset) const {
    if (policy == Policy::kOff) return dataset;
    if (policy == Policy::kHint) return sharder.ByHint(dataset);
    if (policy != Policy::kData) {
      Sharder::Result sharded = sharder.ByFile(dataset);
      if (policy == Policy::kFile || !absl::IsNotFound(sharded.status())) return sharded;
    }
    return sharder.ByData(dataset, num_replicas);
  }

  Policy policy;
  int64_t num_replicas;
};

// Gives -1 if the batches that were made last have no one size.
struct ComputeBatchSize {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const DatasetPtr root, UnwrapDataset(context.step(), context.device(), input));
    absl::flat_hash_map<const Dataset*, int64_t> sizes;
    root->Walk([&](const Dataset& dataset) {
      int64_t size = -1;
      if (IsOneOf(dataset.op(), kBatchers)) {
        const std::vector<Tensor>& inputs = dataset.definition().inputs;
        size =
            inputs[IsOneOf(dataset.op(), "MapAndBatch") ? inputs.size() - 3 : 1].scalar<int64_t>();
      } else if (IsOneOf(dataset.op(), kKeepBatchSize)) {
        size = sizes[dataset.source().get()];
        for (const DatasetPtr& source : dataset.sources()) {
          if (sizes[source.get()] != size) size = -1;
        }
      }
      sizes[&dataset] = size;
    });
    return Tensor::Scalar(sizes[root.get()]);
  }
};

}  // namespace

void RegisterAutoShardOps(OpRegistry& ops) {
  ops.Add<AutoShard>("AutoShardDataset").Add<ComputeBatchSize>("ComputeBatchSize");
}

}  // namespace tensord
