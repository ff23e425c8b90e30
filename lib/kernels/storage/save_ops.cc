#include "tensord/lib/kernels/storage/save_ops.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "re2/re2.h"
#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/io/bundle_files.h"
#include "tensord/lib/io/bundle_writer.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/kernels/array/borrow.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/storage/checkpoint_request.h"
#include "tensord/lib/kernels/storage/live_table.h"
#include "tensord/platform/file_system.h"

namespace tensord {
namespace {

// A sharded Saver writes PREFIX_temp/part-I-of-N on each task, and then merges those. When that
// has failed no one else would delete the parts that were finished, and they may be what fills the
// disk. Any other prefix is left alone.
void DeleteFinishedParts(std::string_view failed_part) {
  static const LazyRE2 kPart = {R"(.*_temp[^/]*/part-\d+(-of-\d+))"};
  std::string of_count;
  if (!RE2::FullMatch(failed_part, *kPart, &of_count)) return;
  const RE2 finished(absl::StrCat(R"(part-\d+)", of_count, R"(\.(index|data-00000-of-00001))"));
  const std::string_view directory = Dirname(failed_part);
  for (const std::string& name : Files().List(directory).value_or(std::vector<std::string>())) {
    if (RE2::FullMatch(name, finished)) Files().Delete(JoinPath(directory, name)).IgnoreError();
  }
  Files().Delete(directory).IgnoreError();
}

absl::Status SaveItem(const CheckpointRequest::Item& item, const Tensor& input,
                      BundleWriter& writer) {
  if (input.dtype() == DataType::kRef) {
    const std::unique_ptr<LiveTable> table = LiveTable::OfLarge(input.scalar<VariableRef>());
    if (table != nullptr && item.SliceOf(table->shape()).shape() == table->shape()) {
      return writer.AddInPieces(
          item.name, item.SliceOf(table->shape()), table->dtype(),
          [&](int64_t offset, absl::Span<char> piece) { table->CopyOut(offset, piece); });
    }
  }
  ASSIGN_OR_RETURN(const Tensor value, Dereference(input));
  return writer.Add(item.name, item.SliceOf(value.shape()), value);
}

absl::Status SaveItems(Context& context, const CheckpointRequest& request) {
  ASSIGN_OR_RETURN(BundleWriter writer,
                   BundleWriter::Create(request.prefix, context.step().cancellation));
  int input = CheckpointRequest::kNumInputs;
  for (const CheckpointRequest::Item& item : request.items) {
    RETURN_IF_ERROR(SaveItem(item, context.TakeInput(input++), writer));
  }
  return writer.Finish();
}

// It reads each variable only when its turn comes, so that updates copy at most one at a time.
struct SaveV2 {
  static constexpr bool kKeepsRefs = true;

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(
        const CheckpointRequest request,
        CheckpointRequest::Parse(context, context.num_inputs() - CheckpointRequest::kNumInputs));
    absl::Status saved = SaveItems(context, request);
    if (!saved.ok()) DeleteFinishedParts(request.prefix);
    return saved;
  }
};

struct MergeV2Checkpoints {
  explicit MergeV2Checkpoints(const Attrs& attrs)
      : delete_old_dirs(attrs.Bool("delete_old_dirs")),
        allow_missing_files(attrs.Bool("allow_missing_files")) {}

  absl::Status operator()(Context& /*context*/, const Tensor& prefixes,
                          const Tensor& destination) const {
    RETURN_IF_ERROR(CheckVector(prefixes, "checkpoint_prefixes"));
    RETURN_IF_ERROR(CheckScalar(destination, "destination_prefix"));
    const auto& prefix = destination.scalar<std::string>();
    ASSIGN_OR_RETURN(const std::vector<std::string> parts, Existing(prefixes.span<std::string>()));
    absl::Status merged = MergeBundles(parts, prefix);
    if (delete_old_dirs && absl::IsResourceExhausted(merged)) DeleteFinishedParts(parts.front());
    if (!merged.ok() || !delete_old_dirs) return merged;
    for (const std::string& part : prefixes.span<std::string>()) {
      // One that is not empty stays.
      if (Dirname(part) != Dirname(prefix)) Files().Delete(Dirname(part)).IgnoreError();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> Existing(absl::Span<const std::string> prefixes) const {
    std::vector<std::string> parts;
    for (const std::string& prefix : prefixes) {
      absl::Status found = Files().Stat(BundleIndexPath(prefix)).status();
      if (found.ok()) {
        parts.push_back(prefix);
      } else if (!absl::IsNotFound(found)) {
        return found;
      } else if (!allow_missing_files) {
        return InvalidArgument("allow_missing_files was set to false and ", prefix, " did not ",
                               "exist. The tasks of a sharded save must share a file system");
      }
    }
    if (parts.empty()) return InvalidArgument("At least one prefix checkpoint file must exist");
    return parts;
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
