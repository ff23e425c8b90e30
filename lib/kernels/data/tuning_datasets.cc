#include "tensord/lib/kernels/data/tuning_datasets.h"

#include <memory>

#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/monitor.h"
#include "tensord/lib/kernels/data/read_ahead.h"
#include "tensord/protobuf/dataset_options.pb.h"

namespace tensord {
namespace {

// Gives its source's elements. What it asks of the runtime is read by pipeline_settings.h, or is a
// rewrite that tensord has no need of.
struct AnnotatedDataset final : Dataset {
  explicit AnnotatedDataset(DatasetArgs& args) : Dataset(args.definition()) {
    set_cardinality(source()->cardinality());
    for (const char* limit : {"num_threads", "max_intra_op_parallelism"}) {
      args.Require(!args.Has(limit) || args.Int(limit) >= 0, "`", limit, "` must be >= 0");
    }
    if (args.attrs().Has("serialized_options")) {
      tensorflow::data::Options options;
      args.Require(options.ParseFromString(args.attrs().String("serialized_options")),
                   "Could not parse serialized_options as valid Options.");
    }
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return source()->MakeIterator(context);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    return source()->At(context, index, element);
  }
};

struct PrefetchDataset final : Dataset {
  explicit PrefetchDataset(DatasetArgs& args) : Dataset(args.definition()) {
    options.capacity = args.Int("buffer_size");
    options.min_capacity = args.attrs().Int("buffer_size_min");
    args.Require(options.capacity >= 0 || options.capacity == kAutotune,
                 "buffer_size must be >= 0 or set buffer_size to be -1 for auto-tuning");
    set_cardinality(source()->cardinality());
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    if (options.capacity == 0) return source()->MakeIterator(context);
    return std::make_unique<ReadAhead>(context, source(), options);
  }

  absl::Status At(IteratorContext& context, int64_t index, Element& element) const override {
    return source()->At(context, index, element);
  }

  ReadAhead::Options options;
};

struct SleepDataset final : Dataset {
  struct Reader final : SourceReader<SleepDataset> {
    using SourceReader::SourceReader;

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      RETURN_IF_ERROR(Sleep(context.cancellation, dataset_.delay));
      return input_.Next(context, element);
    }
  };

  explicit SleepDataset(DatasetArgs& args)
      : Dataset(args.definition()), delay(absl::Microseconds(args.Int("sleep_microseconds"))) {
    args.Require(delay >= absl::ZeroDuration(), "`sleep_microseconds` must be >= 0");
    set_cardinality(source()->cardinality());
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return std::make_unique<Reader>(context, *this);
  }

  absl::Duration delay;
};

}  // namespace

void RegisterTuningDatasets(OpRegistry& ops) {
  ops.Add<DatasetOp<PrefetchDataset>>("PrefetchDataset");
  ops.Add<DatasetOp<SleepDataset>>("SleepDataset");
  for (const char* op :
       {"OptionsDataset", "FinalizeDataset", "ModelDataset", "OptimizeDataset", "OptimizeDatasetV2",
        "RewriteDataset", "MaxIntraOpParallelismDataset", "PrivateThreadPoolDataset"}) {
    ops.Add<DatasetOp<AnnotatedDataset>>(op);
  }
}

}  // namespace tensord
