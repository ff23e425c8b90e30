#include "tensord/lib/kernels/storage/save_ops.h"

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/io/bundle_merging.h"
#include "tensord/lib/io/bundle_writer.h"
#include "tensord/lib/io/failed_saves.h"
#include "tensord/lib/io/killed_saves.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/storage/checkpoint_request.h"
#include "tensord/lib/kernels/storage/save_failures.h"
#include "tensord/lib/kernels/storage/saved_values.h"

namespace tensord {
namespace {

absl::Status SaveItems(Context& context, const CheckpointRequest& request, const SaveStamp& save) {
  std::optional<SavedValues> values(std::in_place);
  RETURN_IF_ERROR(values->Take(context));
  ASSIGN_OR_RETURN(BundleWriter writer,
                   BundleWriter::Create(request.prefix, context.step().cancellation, save));
  RETURN_IF_ERROR(values->Write(request.items, writer));
  values.reset();  // To the variables, the save is over before it waits for the disk.
  return writer.Finish();
}

struct SaveV2 {
  static constexpr bool kKeepsRefs = true;

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(
        const CheckpointRequest request,
        CheckpointRequest::Parse(context, context.num_inputs() - CheckpointRequest::kNumInputs));
    const SaveStamp save = NewSaveStamp(context.step().id);
    if (IsBundlePart(request.prefix)) RememberSave(request.prefix, save);
    SweepKilledSaves(request.prefix, save, context.step().cancellation);  // First, to make room.
    absl::Status saved = SaveItems(context, request, save);
    if (saved.ok()) {
      DeletePartsIfStepFails(context, request.prefix, save);
    } else {
      DeletePartsOfFailedSave(context, request.prefix, save, saved);
    }
    return saved;
  }
};

struct MergeV2Checkpoints {
  explicit MergeV2Checkpoints(const Attrs& attrs)
      : delete_old_dirs(attrs.Bool("delete_old_dirs")),
        allow_missing_files(attrs.Bool("allow_missing_files")) {}

  absl::Status operator()(Context& context, const Tensor& prefixes,
                          const Tensor& destination) const {
    RETURN_IF_ERROR(CheckVector(prefixes, "checkpoint_prefixes"));
    RETURN_IF_ERROR(CheckScalar(destination, "destination_prefix"));
    const auto& prefix = destination.scalar<std::string>();
    const absl::Span<const std::string> parts = prefixes.span<std::string>();
    const StepContext& step = context.step();
    const SaveStamp save = NewSaveStamp(step.id);
    absl::Status merged =
        MergeBundles(parts, prefix, {step.cancellation, step.id, allow_missing_files});
    if (!delete_old_dirs || parts.empty()) return merged;
    if (!merged.ok()) {
      DeletePartsOfFailedSave(context, parts.front(), save, merged);
      return merged;
    }
    std::set<std::string_view> directories;
    for (const std::string& part : parts) directories.insert(Dirname(part));
    directories.erase(Dirname(prefix));
    for (const std::string_view directory : directories) DeleteDirectoryIfEmpty(directory);
    return absl::OkStatus();
  }

  bool delete_old_dirs;
  bool allow_missing_files;
};

struct ShardedFilename {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& basename,
                                    const Tensor& shard, const Tensor& num_shards) const {
    RETURN_IF_ERROR(CheckScalar(basename, "basename"));
    ASSIGN_OR_RETURN(const int64_t index, ReadScalar(shard, "shard"));
    ASSIGN_OR_RETURN(const int64_t count, ReadScalar(num_shards, "num_shards"));
    return Tensor::Scalar(
        absl::StrFormat("%s-%05d-of-%05d", basename.scalar<std::string>(), index, count));
  }
};

struct ShardedFilespec {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& basename,
                                    const Tensor& num_shards) const {
    RETURN_IF_ERROR(CheckScalar(basename, "basename"));
    ASSIGN_OR_RETURN(const int64_t count, ReadScalar(num_shards, "num_shards"));
    return Tensor::Scalar(absl::StrFormat("%s-%s-of-%05d", basename.scalar<std::string>(),
                                          std::string(5, '?'), count));
  }
};

}  // namespace

void RegisterSaveOps(OpRegistry& ops) {
  ops.Add<Blocking<SaveV2>>("SaveV2")
      .Add<Blocking<MergeV2Checkpoints>>("MergeV2Checkpoints")
      .Add<ShardedFilename>("ShardedFilename")
      .Add<ShardedFilespec>("ShardedFilespec");
}

}  // namespace tensord
