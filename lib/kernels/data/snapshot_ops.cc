#include "tensord/lib/kernels/data/snapshot_ops.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/list_dataset.h"
#include "tensord/lib/kernels/data/mapped_iterator.h"
#include "tensord/lib/kernels/data/pipeline_hash.h"
#include "tensord/lib/kernels/data/pipeline_run.h"
#include "tensord/lib/kernels/data/snapshot_files.h"
#include "tensord/platform/hash.h"

namespace tensord {
namespace {

// Without a function there is one shard.
absl::Status WriteToShard(IteratorContext& context, const std::optional<DatasetFunction>& sharder,
                          const Element& element, SnapshotRun& run) {
  if (!sharder) return run.Write(0, element);
  ASSIGN_OR_RETURN(const Element shard, sharder->Call(context, element));
  if (shard.size() != 1 || shard[0].dtype() != DataType::kInt64 || shard[0].num_elements() != 1) {
    return InvalidArgument("`shard_func` must return a scalar int64.");
  }
  return run.Write(shard[0].scalar<int64_t>(), element);
}

// Gives the elements of a dataset, and saves them as they pass.
class WritingIterator final : public Iterator {
 public:
  WritingIterator(IteratorContext& context, DatasetPtr source,
                  const std::optional<DatasetFunction>& sharder, std::string directory,
                  Compression compression, SnapshotMetadata metadata)
      : source_(std::move(source)),
        sharder_(sharder),
        metadata_(std::move(metadata)),
        input_(context, source_),
        run_(std::move(directory), compression) {}

  absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
    absl::StatusOr<bool> found = input_.Next(context, element);
    if (found.ok() && !has_gap_) {
      const absl::Status status = *found ? WriteToShard(context, sharder_, element, run_)
                                         : run_.Finish(source_->types(), metadata_);
      has_gap_ = !status.ok();
      RETURN_IF_ERROR(status);
    }
    if (!found.ok() && context.cancellation.cancelled()) has_gap_ = true;
    return found;
  }

  void Checkpoint(IteratorContext& context, IteratorState& state) override {
    input_.Checkpoint(context, state, source_);
    state.Fields(has_gap_);
    if (!has_gap_) run_.Checkpoint(state);
  }

 private:
  const DatasetPtr source_;
  const std::optional<DatasetFunction>& sharder_;
  const SnapshotMetadata metadata_;
  Cursor input_;
  SnapshotRun run_;
  // An element that was lost by chance would be missing for every reader, so the pass then goes on
  // without writing.
  bool has_gap_ = false;
};

struct SaveDataset {
  explicit SaveDataset(const Attrs& attrs)
      : compression(SnapshotCompression(attrs.String("compression"))) {
    if (attrs.Bool("use_shard_func")) callee.emplace(attrs.Function("shard_func"));
  }

  absl::Status operator()(Context& context, const Tensor& input, const Tensor& path) const {
    RETURN_IF_ERROR(CheckScalar(path, "path"));
    ASSIGN_OR_RETURN(const DatasetPtr dataset,
                     UnwrapDataset(context.step(), context.device(), input));
    std::optional<DatasetFunction> sharder;
    if (callee) {
      sharder.emplace(*callee, context.step().functions->library(), context.inputs().subspan(2));
    }
    SnapshotRun run(path.scalar<std::string>(), compression);
    RETURN_IF_ERROR(ForEachElement(context, [&](IteratorContext& iterating, Element& element) {
      return WriteToShard(iterating, sharder, element, run);
    }));
    return run.Finish(dataset->types(), SnapshotMetadata());
  }

  Compression compression;
  std::optional<Callee> callee;
};

// A save that can be checkpointed.
struct SaveDatasetV2 final : Dataset {
  explicit SaveDatasetV2(DatasetArgs& args)
      : Dataset(args.definition()),
        path(args.String("path")),
        compression(SnapshotCompression(args.attrs().String("compression"))) {
    if (args.attrs().Bool("use_shard_func")) {
      sharder = args.Function("shard_func", "shard_func_other_args");
    }
    set_cardinality(source()->cardinality());
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<WritingIterator>(context, source(), sharder, path, compression,
                                             SnapshotMetadata());
  }

  std::string path;
  Compression compression;
  std::optional<DatasetFunction> sharder;
};

// The elements of one shard, from `start_index` on.
struct ShardReaderDataset final : Dataset {
  class Reader final : public Iterator {
   public:
    explicit Reader(const ShardReaderDataset& dataset)
        : files_([&dataset] { return ListShardFiles(dataset.directory); }, dataset.compression,
                 dataset.types().size()),
          num_to_skip_(dataset.start) {}

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      for (; num_to_skip_ > 0; --num_to_skip_) {
        RETURN_IF_ERROR(context.cancellation.status());
        Element skipped;
        absl::StatusOr<bool> found = files_.Next(context, skipped);
        if (!found.value_or(false)) return found;
      }
      return files_.Next(context, element);
    }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      files_.Checkpoint(context, state);
      state.Fields(num_to_skip_);
    }

   private:
    SnapshotFilesIterator files_;
    int64_t num_to_skip_;
  };

  explicit ShardReaderDataset(DatasetArgs& args)
      : Dataset(args.definition()),
        directory(args.String("shard_dir")),
        start(args.Int("start_index")),
        compression(SnapshotCompression(args.attrs().String("compression"))) {
    const int64_t version = args.attrs().Int("version");
    args.Require(version == 2, "Snapshot reader version: ", version, " is not supported.");
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& /*context*/) const override {
    return std::make_unique<Reader>(*this);
  }

  std::string directory;
  int64_t start;
  Compression compression;
};

// The base of the datasets that give a run's shards to a `reader_func`.
class RunReadingDataset : public Dataset {
 public:
  RunReadingDataset(DatasetArgs& args, std::string compression)
      : Dataset(args.definition()),
        compression_(std::move(compression)),
        function_(args.Function("reader_func", "reader_func_other_args")) {}

 protected:
  // Blocks.
  std::unique_ptr<Iterator> Read(IteratorContext& context, const std::string& directory,
                                 const SnapshotMetadata& metadata) const {
    return std::make_unique<MappedIterator>(function_, Shards(context, directory, metadata));
  }

  std::unique_ptr<Iterator> ReaderToRestore() const {
    return std::make_unique<MappedIterator>(function_, Element());
  }

  const std::string compression_;

 private:
  // The function's argument: a dataset of datasets.
  absl::StatusOr<Element> Shards(IteratorContext& context, const std::string& directory,
                                 const SnapshotMetadata& metadata) const {
    std::vector<DataType> saved;
    for (const int type : metadata.dtype()) saved.push_back(FromProto(type));
    if (saved != types()) {
      return InvalidArgument("Data type mismatch: expected ", TypesText(types()), " but ",
                             directory, " has ", TypesText(saved));
    }
    absl::StatusOr<std::vector<std::string>> paths =
        ListShards(JoinPath(directory, metadata.run_id()));
    // An object store may have no directory for an empty run.
    if (absl::IsNotFound(paths.status()) && metadata.num_elements() == 0) paths.emplace();
    RETURN_IF_ERROR(paths.status());
    tensorflow::NodeDef node = ListDataset::MakeKind(types(), shapes())->node;
    node.set_op("SnapshotDatasetReader");
    (*node.mutable_attr())["compression"].set_s(compression_);
    (*node.mutable_attr())["version"].set_i(metadata.version());
    const StepContext step = context.pipeline.Step(context.cancellation);
    const Context kernel(step, context.pipeline.device(), {}, {}, {});
    std::vector<Tensor> shards;
    for (const std::string& path : *paths) {
      ASSIGN_OR_RETURN(DatasetPtr shard,
                       MakeDataset(kernel, node, std::nullopt,
                                   {Tensor::Scalar(path), Tensor::Scalar(int64_t{0})}));
      shards.push_back(WrapDataset(std::move(shard)));
    }
    ASSIGN_OR_RETURN(Tensor list,
                     ListDataset::Make(ListDataset::MakeKind({DataType::kVariant}, {Shape()}),
                                       std::move(shards)));
    return Element{std::move(list)};
  }

  const DatasetFunction function_;
};

class LoadDataset final : public RunReadingDataset {
 public:
  // Blocks.
  explicit LoadDataset(DatasetArgs& args)
      : RunReadingDataset(args, args.attrs().String("compression")), path_(args.String("path")) {
    if (!args.status().ok()) return;
    absl::StatusOr<SnapshotMetadata> read =
        ReadSnapshotMetadata(path_, args.context().step().cancellation);
    args.Reject(read.status());
    if (read.ok()) metadata_ = *std::move(read);
    set_cardinality(std::max(metadata_.num_elements(), kUnknown));
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& /*context*/) const override {
    return std::make_unique<Reader>(*this);
  }

 private:
  class Reader final : public Iterator {
   public:
    explicit Reader(const LoadDataset& dataset) : dataset_(dataset) {}

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      if (!input_) input_ = dataset_.Read(context, dataset_.path_, dataset_.metadata_);
      return input_->Next(context, element);
    }

    bool IsReady() override { return input_ && input_->IsReady(); }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      bool is_started = input_ != nullptr;
      state.Fields(is_started);
      if (!is_started) return;
      if (!input_) input_ = dataset_.ReaderToRestore();
      input_->Checkpoint(context, state);
    }

   private:
    const LoadDataset& dataset_;
    std::unique_ptr<Iterator> input_;
  };

  const std::string path_;
  SnapshotMetadata metadata_;
};

// A pass reads the finished run of this pipeline if there is one, and otherwise writes it.
class SnapshotDataset final : public RunReadingDataset {
 public:
  explicit SnapshotDataset(DatasetArgs& args)
      : RunReadingDataset(args, ChosenCompression(args.attrs().String("compression"))),
        read_path_(Prefixed(args, "reader_prefix")),
        write_path_(Prefixed(args, "writer_prefix")),
        sharder_(args.Function("shard_func", "shard_func_other_args")) {
    set_cardinality(source()->cardinality());
    if (args.attrs().Bool("hash_valid")) {
      identity_.emplace().set_graph_hash(
          absl::StrCat(static_cast<uint64_t>(args.attrs().Int("hash"))));
    }
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& /*context*/) const override {
    return std::make_unique<Reader>(*this);
  }

 private:
  class Reader final : public Iterator {
   public:
    explicit Reader(const SnapshotDataset& dataset) : dataset_(dataset) {}

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      if (!input_) RETURN_IF_ERROR(Start(context));
      return input_->Next(context, element);
    }

    bool IsReady() override { return input_ && input_->IsReady(); }

    void Checkpoint(IteratorContext& context, IteratorState& state) override {
      bool is_started = input_ != nullptr;
      state.Fields(is_started, is_writing_, hash_);
      if (!is_started || !state.ok()) return;
      if (state.restoring()) state.Fail(Resume(context));
      if (state.ok()) input_->Checkpoint(context, state);
    }

   private:
    absl::Status Start(IteratorContext& context) {
      ASSIGN_OR_RETURN(SnapshotMetadata own, dataset_.Identity(context.pipeline));
      hash_ = own.graph_hash();
      const std::string directory = JoinPath(dataset_.read_path_, hash_);
      const absl::StatusOr<SnapshotMetadata> found =
          ReadSnapshotMetadata(directory, context.cancellation);
      if (!absl::IsNotFound(found.status())) RETURN_IF_ERROR(found.status());
      is_writing_ = !found.ok() || (found->has_other_edges_hash() && own.has_other_edges_hash() &&
                                    found->other_edges_hash() != own.other_edges_hash());
      input_ = is_writing_ ? dataset_.Write(context, std::move(own))
                           : dataset_.Read(context, directory, *found);
      return absl::OkStatus();
    }

    absl::Status Resume(IteratorContext& context) {
      ASSIGN_OR_RETURN(SnapshotMetadata own, dataset_.Identity(context.pipeline));
      if (own.graph_hash() != hash_) {
        return DataLoss("Dataset has changed while restoring from the checkpoint. Old hash: ",
                        hash_, "; new hash: ", own.graph_hash());
      }
      input_ = is_writing_ ? dataset_.Write(context, std::move(own)) : dataset_.ReaderToRestore();
      return absl::OkStatus();
    }

    const SnapshotDataset& dataset_;
    std::string hash_;
    bool is_writing_ = false;
    std::unique_ptr<Iterator> input_;
  };

  static std::string ChosenCompression(const std::string& name) {
    return name == "AUTO" ? "SNAPPY" : name;
  }

  static std::string Prefixed(const DatasetArgs& args, std::string_view attr) {
    return JoinPath(args.attrs().String(attr), args.String("path"));
  }

  // The hashes by which its runs are known. Blocks the first time.
  absl::StatusOr<SnapshotMetadata> Identity(const Pipeline& pipeline) const {
    MutexLock lock(mu_);
    if (identity_) return *identity_;
    ASSIGN_OR_RETURN(const PipelineHash hash,
                     HashPipeline(pipeline.device(), pipeline.ops(), *source()));
    identity_.emplace().set_other_edges_hash(hash.other_edges);
    identity_->set_graph_hash(absl::StrCat(Hash64Combine(hash.fingerprint, Hash64(compression_))));
    return *identity_;
  }

  std::unique_ptr<Iterator> Write(IteratorContext& context, SnapshotMetadata identity) const {
    std::string directory = JoinPath(write_path_, identity.graph_hash());
    return std::make_unique<WritingIterator>(context, source(), sharder_, std::move(directory),
                                             SnapshotCompression(compression_),
                                             std::move(identity));
  }

  const std::string read_path_;
  const std::string write_path_;
  const std::optional<DatasetFunction> sharder_;
  mutable Mutex mu_;
  mutable std::optional<SnapshotMetadata> identity_ ABSL_GUARDED_BY(mu_);
};

}  // namespace

void RegisterSnapshotOps(OpRegistry& ops) {
  ops.Add<Blocking<SaveDataset>>("SaveDataset").Add<DatasetOp<SaveDatasetV2>>("SaveDatasetV2");
  ops.Add<Blocking<DatasetOp<LoadDataset>>>("LoadDataset");
  ops.Add<DatasetOp<SnapshotDataset>>("SnapshotDatasetV2");
  ops.Add<DatasetOp<ShardReaderDataset>>("SnapshotDatasetReader");
}

}  // namespace tensord
