#include "tensord/lib/kernels/data/snapshot_files.h"

#include <algorithm>
#include <limits>
#include <memory>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/io/staged_file.h"
#include "tensord/lib/io/whole_file.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

constexpr std::string_view kMetadataName = "snapshot.metadata";
constexpr std::string_view kFileName = "00000000.snapshot";
// The version whose files are TFRecords. TensorFlow has written it since 2.3.
constexpr int64_t kVersion = 2;
// About what a writer's buffer and compressor take.
constexpr double kBytesPerWriter = 1 << 20;

absl::StatusOr<std::vector<std::string>> ListEndingIn(std::string_view directory,
                                                      std::string_view suffix) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, Files().List(directory));
  std::vector<std::string> paths;
  for (const std::string& name : names) {
    if (absl::EndsWith(name, suffix)) paths.push_back(JoinPath(directory, name));
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace

Compression SnapshotCompression(std::string_view name) {
  return ParseCompression(name).value_or(Compression::kNone);
}

absl::StatusOr<SnapshotMetadata> ReadSnapshotMetadata(std::string_view directory,
                                                      const Cancellation& cancellation) {
  const std::string path = JoinPath(directory, kMetadataName);
  const absl::StatusOr<std::string> bytes = ReadWholeFile(path, cancellation);
  if (absl::IsNotFound(bytes.status())) {
    return NotFound("Could not find metadata file [", directory, "]");
  }
  RETURN_IF_ERROR(bytes.status());
  SnapshotMetadata metadata;
  if (!metadata.ParseFromString(*bytes)) return DataLoss("Can't parse ", path, " as binary proto");
  if (!metadata.finalized()) {
    return NotFound("The dataset in ", directory, " is still being saved, or its save has failed");
  }
  if (metadata.version() != kVersion) {
    return InvalidArgument("Snapshot reader version: ", metadata.version(), " is not supported.");
  }
  return metadata;
}

absl::StatusOr<std::vector<std::string>> ListShards(std::string_view run_directory) {
  return ListEndingIn(run_directory, ".shard");
}

absl::StatusOr<std::vector<std::string>> ListShardFiles(std::string_view shard_directory) {
  return ListEndingIn(shard_directory, ".snapshot");
}

SnapshotRun::SnapshotRun(std::string directory, Compression compression)
    : directory_(std::move(directory)),
      compression_(compression),
      id_(static_cast<int64_t>(RandomId())) {}

SnapshotRun::~SnapshotRun() {
  if (!is_started_ || is_finished_ || is_checkpointed_) return;
  shards_.clear();
  DeleteOtherShards().IgnoreError();  // There is no one to tell.
  DeleteDirectoryIfEmpty(RunDirectory());
}

absl::Status SnapshotRun::Write(int64_t shard, const Element& element) {
  if (status_.ok()) status_ = Start();
  if (status_.ok() && !is_finished_) status_ = Append(shard, element);
  return status_;
}

absl::Status SnapshotRun::Finish(absl::Span<const DataType> types, SnapshotMetadata metadata) {
  if (status_.ok()) status_ = Start();
  if (status_.ok() && !is_finished_) status_ = Publish(types, std::move(metadata));
  return status_;
}

void SnapshotRun::Checkpoint(IteratorState& state) {
  if (status_.ok()) status_ = Sync();
  state.Fail(status_);
  std::vector<std::pair<int64_t, int64_t>> counts;
  counts.reserve(shards_.size());
  for (const auto& [index, shard] : shards_) counts.emplace_back(index, shard.num_records);
  state.Fields(id_, num_elements_);
  state.Expect(num_elements_ >= 0 && num_elements_ < std::numeric_limits<int64_t>::max() / 2);
  state.Size(counts);
  for (auto& [index, num_records] : counts) {
    state.Fields(index, num_records);
    state.Expect(num_records >= 0);
    shards_[index].num_records = num_records;
  }
  is_checkpointed_ = true;
}

std::string SnapshotRun::RunDirectory() const {
  return JoinPath(directory_, absl::StrCat(static_cast<uint64_t>(id_)));
}

std::string SnapshotRun::ShardDirectory(int64_t shard) const {
  return JoinPath(RunDirectory(), absl::StrFormat("%08d.shard", static_cast<uint64_t>(shard)));
}

absl::Status SnapshotRun::Start() {
  if (std::exchange(is_started_, true)) return absl::OkStatus();
  RETURN_IF_ERROR(Files().MakeDirectories(RunDirectory()));
  if (!is_checkpointed_) return absl::OkStatus();
  const absl::StatusOr<SnapshotMetadata> published =
      ReadSnapshotMetadata(directory_, Cancellation());
  is_finished_ = published.ok() && published->run_id() == Basename(RunDirectory());
  if (is_finished_) return absl::OkStatus();
  for (auto& [index, shard] : shards_) RETURN_IF_ERROR(Reopen(ShardDirectory(index), shard));
  return DeleteOtherShards();
}

// A compressed stream cannot be cut and continued, so the records are copied. The old file counts
// until they all are, should the task die meanwhile.
absl::Status SnapshotRun::Reopen(const std::string& directory, Shard& shard) const {
  const std::string path = JoinPath(directory, kFileName);
  const std::string old_path = path + ".old";
  if (!Files().Stat(old_path).ok()) RETURN_IF_ERROR(Files().Rename(path, old_path));
  ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(old_path, compression_));
  ASSIGN_OR_RETURN(shard.writer, RecordWriter::Open(path, compression_));
  std::string record;
  for (int64_t i = 0; i < shard.num_records; ++i) {
    ASSIGN_OR_RETURN(const bool found, reader.Read(record));
    if (!found) return DataLoss(path, " has lost records that the restored iterator had written");
    RETURN_IF_ERROR(shard.writer->Write(record));
  }
  RETURN_IF_ERROR(shard.writer->Sync());
  return Files().Delete(old_path);
}

absl::Status SnapshotRun::Append(int64_t index, const Element& element) {
  Shard& shard = shards_[index];
  if (!shard.writer) {
    if (!HasRoomFor(kBytesPerWriter)) return OutOfMemory("opening the shards of a saved dataset");
    const std::string directory = ShardDirectory(index);
    RETURN_IF_ERROR(Files().MakeDirectories(directory));
    ASSIGN_OR_RETURN(shard.writer,
                     RecordWriter::Open(JoinPath(directory, kFileName), compression_));
  }
  std::string record;
  for (const Tensor& component : element) {
    tensorflow::TensorProto proto;
    RETURN_IF_ERROR(EncodeTensor(component, proto));
    if (!proto.SerializeToString(&record)) {
      return DataLoss("Failed to serialize tensor proto: exceeded maximum protobuf size of 2GB.");
    }
    RETURN_IF_ERROR(shard.writer->Write(record));
    ++shard.num_records;
  }
  ++num_elements_;
  return absl::OkStatus();
}

absl::Status SnapshotRun::Sync() {
  for (auto& [index, shard] : shards_) {
    if (shard.writer) RETURN_IF_ERROR(shard.writer->Sync());
  }
  return absl::OkStatus();
}

absl::Status SnapshotRun::Publish(absl::Span<const DataType> types, SnapshotMetadata metadata) {
  RETURN_IF_ERROR(Sync());
  for (auto& [index, shard] : shards_) {
    RETURN_IF_ERROR(std::exchange(shard.writer, std::nullopt)->Close());
  }
  metadata.set_run_id(Basename(RunDirectory()));
  metadata.set_creation_timestamp(absl::ToUnixMicros(absl::Now()));
  metadata.set_version(kVersion);
  for (const DataType type : types) metadata.add_dtype(ToProto(type));
  metadata.set_num_elements(num_elements_);
  metadata.set_finalized(true);
  const std::string path = JoinPath(directory_, kMetadataName);
  ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> file, StagedFile::Create(path));
  RETURN_IF_ERROR(file->Append(metadata.SerializeAsString()));
  RETURN_IF_ERROR(file->Finish());
  is_finished_ = true;  // A rename that fails may still have happened, so the files must stay.
  return file->Commit();
}

absl::Status SnapshotRun::DeleteOtherShards() const {
  absl::flat_hash_set<std::string> kept;
  for (const auto& [index, shard] : shards_) kept.insert(ShardDirectory(index));
  ASSIGN_OR_RETURN(const std::vector<std::string> directories, ListShards(RunDirectory()));
  for (const std::string& directory : directories) {
    if (kept.contains(directory)) continue;
    ASSIGN_OR_RETURN(const std::vector<std::string> paths, ListEndingIn(directory, ""));
    for (const std::string& path : paths) RETURN_IF_ERROR(Files().Delete(path));
    DeleteDirectoryIfEmpty(directory);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> SnapshotFilesIterator::Next(IteratorContext& /*context*/, Element& element) {
  RETURN_IF_ERROR(ListOnce());
  while (static_cast<size_t>(index_) < paths_.size()) {
    const absl::StatusOr<bool> found = Read(element);
    if (found.value_or(false)) return true;
    reader_.reset();
    position_ = 0;
    ++index_;
    RETURN_IF_ERROR(found.status());
  }
  return false;
}

void SnapshotFilesIterator::Checkpoint(IteratorContext& /*context*/, IteratorState& state) {
  state.Fields(index_, position_);
  state.Expect(index_ >= 0 && position_ >= 0);
}

absl::Status SnapshotFilesIterator::ListOnce() {
  if (list_ == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(paths_, std::exchange(list_, nullptr)());
  return absl::OkStatus();
}

absl::StatusOr<bool> SnapshotFilesIterator::Read(Element& element) {
  const std::string& path = paths_[index_];
  if (!reader_) {
    ASSIGN_OR_RETURN(reader_, RecordReader::OpenFinished(path, compression_));
    RETURN_IF_ERROR(reader_->Seek(position_));
  }
  tensorflow::TensorProto proto;
  while (element.size() < num_components_) {
    ASSIGN_OR_RETURN(const bool found, reader_->Read(record_));
    if (!found && element.empty()) return false;
    if (!found) return DataLoss(path, " ends in the midst of an element");
    if (!proto.ParseFromString(record_)) {
      return DataLoss("Unable to parse tensor from stored proto in file: ", path);
    }
    ASSIGN_OR_RETURN(element.emplace_back(), DecodeTensor(proto));
  }
  position_ = static_cast<int64_t>(reader_->position());
  return true;
}

}  // namespace tensord
