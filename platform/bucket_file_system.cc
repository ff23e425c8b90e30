#include "bucket_file_system.h"

#include <chrono>
#include <string>
#include <utility>

#include "tensord/platform/bucket/store.h"
#include "tensord/platform/file_cancellation.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/status.h"

namespace tensord {
namespace {

absl::Status Outcome(const bucket::Status& status, std::string_view action, std::string_view path) {
  if (status.ok()) return absl::OkStatus();
  // The step's own reason, which may be a timeout or another task's failure.
  if (status.code == bucket::Code::kCancelled) RETURN_IF_ERROR(FileCancellation::Check());
  return {static_cast<absl::StatusCode>(status.code),
          absl::StrCat("Cannot ", action, " '", path, "': ", status.message)};
}

template <typename T>
absl::StatusOr<T> Outcome(bucket::Result<T> result, std::string_view action,
                          std::string_view path) {
  if (result.ok()) return std::move(*result);
  return Outcome(result.status(), action, path);
}

class ReadableObject final : public ReadableFile {
 public:
  ReadableObject(std::string_view path, std::unique_ptr<bucket::ObjectReader> reader)
      : path_(path), reader_(std::move(reader)) {}

  absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> buffer) const override {
    return Outcome(reader_->Read(offset, buffer.data(), buffer.size()), "read", path_);
  }
  std::optional<uint64_t> KnownSize() const override { return reader_->info().size; }

 private:
  const std::string path_;
  const std::unique_ptr<bucket::ObjectReader> reader_;
};

class WritableObject final : public WritableFile {
 public:
  WritableObject(std::string_view path, std::unique_ptr<bucket::ObjectWriter> writer)
      : path_(path), writer_(std::move(writer)) {}

  absl::Status Append(std::string_view bytes) override {
    return Outcome(writer_->Append(bytes), "write", path_);
  }
  absl::Status Sync() override { return Outcome(writer_->Publish(), "write", path_); }
  absl::Status Close() override { return Sync(); }

 private:
  const std::string path_;
  const std::unique_ptr<bucket::ObjectWriter> writer_;
};

bucket::Host ThisTask() {
  bucket::Host host;
  host.is_cancelled = [](std::chrono::milliseconds grace) {
    return !FileCancellation::Check(grace).ok();
  };
  host.has_room_for = [](size_t bytes) { return HasRoomFor(static_cast<double>(bytes)); };
  return host;
}

class BucketFileSystem final : public FileSystem {
 public:
  explicit BucketFileSystem(std::string_view scheme) : store_(std::string(scheme), ThisTask()) {}

  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(std::string_view path) override {
    ASSIGN_OR_RETURN(auto reader, Outcome(store_.OpenForReading(path), "open", path));
    return std::make_unique<ReadableObject>(path, std::move(reader));
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(std::string_view path) override {
    ASSIGN_OR_RETURN(auto writer, Outcome(store_.OpenForWriting(path), "open", path));
    return std::make_unique<WritableObject>(path, std::move(writer));
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForAppending(std::string_view path) override {
    ASSIGN_OR_RETURN(auto writer, Outcome(store_.OpenForAppending(path), "open", path));
    return std::make_unique<WritableObject>(path, std::move(writer));
  }
  absl::Status CreateExclusively(std::string_view path, std::string_view bytes) override {
    return Outcome(store_.CreateExclusively(path, bytes), "create", path);
  }

  absl::Status Rename(std::string_view from, std::string_view to) override {
    return Outcome(store_.Rename(from, to), absl::StrCat("rename '", from, "' to"), to);
  }
  absl::Status CopyWithinStore(std::string_view from, std::string_view to) override {
    return Outcome(store_.Copy(from, to), absl::StrCat("copy '", from, "' to"), to);
  }
  absl::Status Delete(std::string_view path) override {
    return Outcome(store_.Delete(path), "delete", path);
  }
  absl::Status MakeDirectories(std::string_view path) override {
    return Outcome(store_.MakeDirectories(path), "make the directory", path);
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view path) override {
    return Outcome(store_.List(path), "list", path);
  }
  absl::StatusOr<FileStat> Stat(std::string_view path) override {
    ASSIGN_OR_RETURN(const bucket::EntryInfo entry, Outcome(store_.Stat(path), "look up", path));
    FileStat stat;
    stat.size = entry.object.size;
    stat.is_directory = entry.is_directory;
    return stat;
  }

  FileSystemTraits TraitsOf(std::string_view /*path*/) override {
    FileSystemTraits traits;
    traits.has_rename = traits.has_append = traits.has_directories = false;
    return traits;
  }

 private:
  bucket::Store store_;
};

}  // namespace

std::unique_ptr<FileSystem> NewBucketFileSystem(std::string_view scheme) {
  return std::make_unique<BucketFileSystem>(scheme);
}

}  // namespace tensord
