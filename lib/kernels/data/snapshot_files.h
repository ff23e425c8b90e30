// The files of a saved dataset, in TensorFlow's layout:
//
//   DIRECTORY/snapshot.metadata                        Names the run that is to be read.
//   DIRECTORY/RUN/00000000.shard/00000000.snapshot     TFRecords: a TensorProto for each component.
//
// All calls block.
#ifndef TENSORD_LIB_KERNELS_DATA_SNAPSHOT_FILES_H_
#define TENSORD_LIB_KERNELS_DATA_SNAPSHOT_FILES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/types/span.h"
#include "tensord/lib/io/record_reader.h"
#include "tensord/lib/io/record_writer.h"
#include "tensord/lib/kernels/data/dataset.h"
#include "tensord/protobuf/snapshot.pb.h"

namespace tensord {

using SnapshotMetadata = tensorflow::data::experimental::SnapshotMetadataRecord;

// TensorFlow takes a name that it does not know for no compression.
Compression SnapshotCompression(std::string_view name);

// NOT_FOUND unless a run in `directory` is finished.
absl::StatusOr<SnapshotMetadata> ReadSnapshotMetadata(std::string_view directory,
                                                      const Cancellation& cancellation);

// The paths of a run's shards, and of a shard's files, in order.
absl::StatusOr<std::vector<std::string>> ListShards(std::string_view run_directory);
absl::StatusOr<std::vector<std::string>> ListShardFiles(std::string_view shard_directory);

// Writes one run. Readers see the run before it until Finish. For one thread at a time.
class SnapshotRun {
 public:
  SnapshotRun(std::string directory, Compression compression);
  SnapshotRun(const SnapshotRun&) = delete;
  SnapshotRun& operator=(const SnapshotRun&) = delete;
  // Deletes the files, unless they are finished or a saved iterator may go on with them.
  ~SnapshotRun();

  // After an error the run cannot be finished, and both give that error.
  absl::Status Write(int64_t shard, const Element& element);
  // `metadata` gets what the run knows of itself.
  absl::Status Finish(absl::Span<const DataType> types, SnapshotMetadata metadata);

  // A restored run drops what was written after it was saved, or writes nothing if it has been
  // finished since.
  void Checkpoint(IteratorState& state);

 private:
  // It has one file, since TensorFlow's reader fails where a second begins.
  struct Shard {
    int64_t num_records = 0;
    std::optional<RecordWriter> writer;
  };

  std::string RunDirectory() const;
  std::string ShardDirectory(int64_t shard) const;
  absl::Status Start();
  absl::Status Append(int64_t shard, const Element& element);
  absl::Status Reopen(const std::string& directory, Shard& shard) const;
  absl::Status Sync();
  absl::Status Publish(absl::Span<const DataType> types, SnapshotMetadata metadata);
  // Those that `shards_` lacks.
  absl::Status DeleteOtherShards() const;

  const std::string directory_;
  const Compression compression_;
  int64_t id_;
  int64_t num_elements_ = 0;
  std::map<int64_t, Shard> shards_;
  absl::Status status_;
  bool is_started_ = false;
  bool is_checkpointed_ = false;
  bool is_finished_ = false;
};

// Reads the elements of such files, which `list` names at the first need. After a file that cannot
// be read on, it goes on with the next.
class SnapshotFilesIterator final : public Iterator {
 public:
  using List = absl::AnyInvocable<absl::StatusOr<std::vector<std::string>>()>;

  SnapshotFilesIterator(List list, Compression compression, size_t num_components)
      : list_(std::move(list)), compression_(compression), num_components_(num_components) {}

  absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override;
  void Checkpoint(IteratorContext& context, IteratorState& state) override;

 private:
  absl::Status ListOnce();
  absl::StatusOr<bool> Read(Element& element);

  List list_;  // Null once it has been called.
  const Compression compression_;
  const size_t num_components_;
  std::vector<std::string> paths_;
  int64_t index_ = 0;
  int64_t position_ = 0;
  std::optional<RecordReader> reader_;
  std::string record_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_SNAPSHOT_FILES_H_
