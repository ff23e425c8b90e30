#include "tensord/lib/io/sorted_table.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "leveldb/cache.h"
#include "leveldb/env.h"
#include "leveldb/iterator.h"
#include "leveldb/options.h"
#include "leveldb/table.h"
#include "leveldb/table_builder.h"
#include "tensord/lib/io/path.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/file_system.h"

namespace tensord {
namespace {

constexpr size_t kCacheBytes = size_t{16} << 20;

std::string_view View(const leveldb::Slice& bytes) { return {bytes.data(), bytes.size()}; }

class Sink final : public leveldb::WritableFile {
 public:
  explicit Sink(AppendBytes append) : append_(append) {}

  const absl::Status& status() const { return status_; }

  leveldb::Status Append(const leveldb::Slice& data) override {
    if (status_.ok()) status_ = append_(View(data));
    return {};
  }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }

 private:
  const AppendBytes append_;
  absl::Status status_;  // A leveldb::Status would lose its code.
};

class LevelDbTable final : public SortedTable, private leveldb::RandomAccessFile {
 public:
  LevelDbTable(std::string_view path, std::unique_ptr<ReadableFile> file, uint64_t size)
      : path_(path), file_(std::move(file)), size_(size) {}

  absl::Status ReadBlockIndex() {
    leveldb::Options options;
    options.paranoid_checks = true;
    options.block_cache = cache_.get();
    return Call([&] {
      leveldb::Table* table = nullptr;
      leveldb::Status opened = leveldb::Table::Open(options, this, size_, &table);
      table_.reset(table);
      return opened;
    });
  }

  absl::StatusOr<std::string> Find(std::string_view key) override {
    const std::unique_ptr<leveldb::Iterator> entry = NewIterator();
    RETURN_IF_ERROR(Call([&] {
      entry->Seek({key.data(), key.size()});
      return entry->status();
    }));
    if (entry->Valid() && View(entry->key()) == key) return entry->value().ToString();
    return NotFound("'", path_, "' lacks the key ", absl::CHexEscape(key));
  }

  absl::Status ForEach(
      absl::FunctionRef<absl::Status(std::string_view, std::string_view)> visit) override {
    const std::unique_ptr<leveldb::Iterator> entry = NewIterator();
    absl::Status visited;
    RETURN_IF_ERROR(Call([&] {
      for (entry->SeekToFirst(); entry->Valid() && visited.ok(); entry->Next()) {
        visited = visit(View(entry->key()), View(entry->value()));
      }
      return entry->status();
    }));
    return visited;
  }

 private:
  leveldb::Status Read(uint64_t offset, size_t count, leveldb::Slice* result,
                       char* scratch) const override {
    // LevelDB adds a trailer to a size from the file, and does not notice if the sum wraps round.
    constexpr size_t kTrailerBytes = 5;
    if (count < kTrailerBytes || offset > size_ || count > size_ - offset) {
      return leveldb::Status::Corruption("a block lies outside the file");
    }
    const absl::StatusOr<size_t> got = file_->Read(offset, {scratch, count});
    read_error_.Update(got.status());
    if (!got.ok()) return leveldb::Status::IOError(path_);
    *result = {scratch, *got};
    return {};
  }

  std::unique_ptr<leveldb::Iterator> NewIterator() const {
    leveldb::ReadOptions options;
    options.verify_checksums = true;
    return std::unique_ptr<leveldb::Iterator>(table_->NewIterator(options));
  }

  absl::Status Call(absl::FunctionRef<leveldb::Status()> call) const {
    leveldb::Status status;
    // LevelDB allocates what the file says before it reads.
    if (!CatchExceptions([&] { status = call(); }).ok()) {
      status = leveldb::Status::Corruption("a block is too large for memory");
    }
    RETURN_IF_ERROR(read_error_);
    if (status.ok()) return absl::OkStatus();
    return DataLoss("Unable to read the table file '", path_, "': ", status.ToString());
  }

  const std::string path_;
  const std::unique_ptr<ReadableFile> file_;
  const uint64_t size_;
  mutable absl::Status read_error_;  // A leveldb::Status would lose its code.
  const std::unique_ptr<leveldb::Cache> cache_{leveldb::NewLRUCache(kCacheBytes)};
  std::unique_ptr<leveldb::Table> table_;
};

}  // namespace

absl::Status WriteSortedTable(absl::FunctionRef<absl::Status(AddEntry add)> fill,
                              AppendBytes append) {
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;  // Not every build of TensorFlow has Snappy.
  Sink sink(append);
  leveldb::TableBuilder builder(options, &sink);
  // A builder that is neither finished nor abandoned asserts when it is destroyed.
  absl::Cleanup abandon = [&] { builder.Abandon(); };
  RETURN_IF_ERROR(fill([&](std::string_view key, std::string_view value) {
    builder.Add({key.data(), key.size()}, {value.data(), value.size()});
    return sink.status();
  }));
  std::move(abandon).Cancel();
  builder.Finish();  // Only the sink could fail it.
  return sink.status();
}

std::string EncodeSortedTable(const std::map<std::string, std::string>& entries) {
  const auto fill = [&](AddEntry add) {
    for (const auto& [key, value] : entries) RETURN_IF_ERROR(add(key, value));
    return absl::OkStatus();
  };
  std::string bytes;
  WriteSortedTable(fill, [&](std::string_view piece) {
    bytes += piece;
    return absl::OkStatus();
  }).IgnoreError();
  return bytes;
}

absl::StatusOr<std::unique_ptr<SortedTable>> SortedTable::Open(std::string_view path) {
  ASSIGN_OR_RETURN(std::unique_ptr<ReadableFile> file, Files().OpenForReading(path));
  ASSIGN_OR_RETURN(const uint64_t size, SizeOf(*file, path));
  auto table = std::make_unique<LevelDbTable>(path, std::move(file), size);
  RETURN_IF_ERROR(table->ReadBlockIndex());
  return table;
}

}  // namespace tensord
