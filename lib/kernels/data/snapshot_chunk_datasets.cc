#include "tensord/lib/kernels/data/snapshot_chunk_datasets.h"

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/io/whole_file.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/monitor.h"
#include "tensord/lib/kernels/data/snapshot_files.h"
#include "tensord/platform/file_system.h"

namespace tensord {
namespace {

constexpr absl::Duration kPollPeriod = absl::Milliseconds(500);

// A save as it is at one moment.
struct Progress {
  bool is_done = false;
  std::vector<std::string> chunks;
};

absl::StatusOr<Progress> ReadProgress(const std::string& path, const Cancellation& cancellation) {
  if (const auto error = ReadWholeFile(JoinPath(path, "ERROR"), cancellation); error.ok()) {
    return FailedPrecondition("The save at ", path, " has failed: ", *error);
  }
  // In the other order, the chunks that are written last could be missed.
  Progress progress;
  progress.is_done = Files().Stat(JoinPath(path, "DONE")).ok();
  const absl::StatusOr<std::vector<std::string>> names = Files().List(JoinPath(path, "chunks"));
  if (absl::IsNotFound(names.status())) return progress;
  RETURN_IF_ERROR(names.status());
  for (const std::string& name : *names) {
    if (!absl::EndsWith(name, ".tmp")) progress.chunks.push_back(name);
  }
  return progress;
}

// A name is "chunk_STREAM_INDEX_SIZE", and the streams are read side by side.
std::tuple<int64_t, int64_t, std::string> OrderOf(const std::string& name) {
  const std::vector<std::string_view> parts = absl::StrSplit(name, '_');
  int64_t stream = 0;
  int64_t index = 0;
  const bool is_parsed = parts.size() == 4 && absl::SimpleAtoi(parts[1], &stream) &&
                         absl::SimpleAtoi(parts[2], &index);
  return {is_parsed ? index : 0, is_parsed ? stream : 0, name};
}

// The paths of the chunks. It waits for more until the save is done.
struct ListChunksDataset final : Dataset {
  class Reader final : public Iterator {
   public:
    explicit Reader(const std::string& path) : path_(path) {}

    absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
      for (bool must_wait = false; unread_.empty(); must_wait = true) {
        if (is_done_) return false;
        if (must_wait) RETURN_IF_ERROR(Sleep(context.cancellation, kPollPeriod));
        ASSIGN_OR_RETURN(const Progress progress, ReadProgress(path_, context.cancellation));
        is_done_ = progress.is_done;
        for (const std::string& name : progress.chunks) {
          if (read_.count(name) == 0) unread_.insert(OrderOf(name));
        }
      }
      const std::string name = std::get<std::string>(unread_.extract(unread_.begin()).value());
      read_.insert(name);
      element.push_back(Tensor::Scalar(JoinPath(JoinPath(path_, "chunks"), name)));
      return true;
    }

    void Checkpoint(IteratorContext& /*context*/, IteratorState& state) override {
      std::vector<std::string> names(read_.begin(), read_.end());
      state.Size(names);
      for (std::string& name : names) state.Fields(name);
      read_.insert(names.begin(), names.end());
    }

   private:
    const std::string& path_;
    std::set<std::string> read_;
    std::set<std::tuple<int64_t, int64_t, std::string>> unread_;
    bool is_done_ = false;
  };

  // Blocks.
  explicit ListChunksDataset(DatasetArgs& args)
      : Dataset(args.definition()), path(args.String("snapshot_path")) {
    const absl::StatusOr<Progress> progress =
        ReadProgress(path, args.context().step().cancellation);
    if (progress.ok() && progress->is_done) {
      set_cardinality(static_cast<int64_t>(progress->chunks.size()));
    }
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& /*context*/) const override {
    return std::make_unique<Reader>(path);
  }

  std::string path;
};

struct ChunkDataset final : Dataset {
  explicit ChunkDataset(DatasetArgs& args)
      : Dataset(args.definition()),
        paths({args.String("chunk_file")}),
        compression(SnapshotCompression(args.attrs().String("compression"))) {}

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& /*context*/) const override {
    return std::make_unique<SnapshotFilesIterator>([this] { return paths; }, compression,
                                                   types().size());
  }

  std::vector<std::string> paths;
  Compression compression;
};

}  // namespace

void RegisterSnapshotChunkDatasets(OpRegistry& ops) {
  ops.Add<Blocking<DatasetOp<ListChunksDataset>>>("ListSnapshotChunksDataset");
  ops.Add<DatasetOp<ChunkDataset>>("SnapshotChunkDataset");
}

}  // namespace tensord
