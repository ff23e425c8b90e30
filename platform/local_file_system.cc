#include "local_file_system.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tensord/platform/status.h"

namespace tensord {
namespace {

std::string NativePath(std::string_view path) {
  constexpr std::string_view kPrefix = "file://";
  return std::string(path.substr(absl::StartsWithIgnoreCase(path, kPrefix) ? kPrefix.size() : 0));
}

// Abseil maps errno as TensorFlow does.
absl::Status Failure(int error, std::string_view action, std::string_view path) {
  return absl::ErrnoToStatus(error, absl::StrCat("Cannot ", action, " '", path, "'"));
}

template <typename Call>
auto RetryIfInterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

// A write past the file-size limit, or to a pipe with no reader, raises a signal that would end the
// process. While this lives the write only fails. Handlers are left alone, being the host's.
class WriteSignalsHeld {
 public:
  WriteSignalsHeld() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGXFSZ);
    sigaddset(&signals_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals_, &previous_);
  }
  WriteSignalsHeld(const WriteSignalsHeld&) = delete;
  WriteSignalsHeld& operator=(const WriteSignalsHeld&) = delete;
  ~WriteSignalsHeld() {
    const timespec no_wait = {};
    sigtimedwait(&signals_, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
  }

 private:
  sigset_t signals_;
  sigset_t previous_;
};

class LocalFile final : public ReadableFile, public WritableFile {
 public:
  static absl::StatusOr<std::unique_ptr<LocalFile>> Open(std::string_view path, int flags) {
    const std::string native = NativePath(path);
    const int descriptor =
        RetryIfInterrupted([&] { return open(native.c_str(), flags | O_CLOEXEC, 0666); });
    if (descriptor < 0) return Failure(errno, "open", path);
    return std::make_unique<LocalFile>(descriptor, path);
  }

  LocalFile(int descriptor, std::string_view path) : descriptor_(descriptor), path_(path) {}
  LocalFile(const LocalFile&) = delete;
  LocalFile& operator=(const LocalFile&) = delete;
  ~LocalFile() override {
    if (descriptor_ >= 0) close(descriptor_);
  }

  absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> buffer) const override {
    size_t total = 0;
    while (total < buffer.size()) {
      const ssize_t count = RetryIfInterrupted([&] {
        return pread(descriptor_, &buffer[total], buffer.size() - total,
                     static_cast<off_t>(offset + total));
      });
      if (count < 0) return Failure(errno, "read", path_);
      if (count == 0) break;
      total += count;
    }
    return total;
  }

  absl::Status Append(std::string_view bytes) override {
    const WriteSignalsHeld held;
    while (!bytes.empty()) {
      const ssize_t count =
          RetryIfInterrupted([&] { return write(descriptor_, bytes.data(), bytes.size()); });
      if (count < 0) return Failure(errno, "write", path_);
      bytes.remove_prefix(count);
      unsent_bytes_ += count;
    }
    // The disk then works while the rest is made, which leaves a Sync little to wait for.
    if (unsent_bytes_ >= kWriteBehindBytes) {
      sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
      unsent_bytes_ = 0;
    }
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    // EINVAL means a pipe or a device, which has nothing to sync.
    if (RetryIfInterrupted([&] { return fsync(descriptor_); }) == 0 || errno == EINVAL) {
      return absl::OkStatus();
    }
    return Failure(errno, "sync", path_);
  }

  absl::Status Close() override {
    if (close(std::exchange(descriptor_, -1)) == 0) return absl::OkStatus();
    return Failure(errno, "close", path_);
  }

 private:
  static constexpr size_t kWriteBehindBytes = size_t{8} << 20;

  int descriptor_;
  const std::string path_;
  size_t unsent_bytes_ = 0;
};

// A new name survives a crash once its directory is synced. One that may be written but not read
// cannot be, which is no reason to fail.
absl::Status SyncName(const std::filesystem::path& path) {
  const auto directory = LocalFile::Open((path.parent_path() / ".").native(), O_RDONLY);
  return directory.ok() ? (*directory)->Sync() : absl::OkStatus();
}

class LocalFileSystem final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(std::string_view path) override {
    return LocalFile::Open(path, O_RDONLY);
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(std::string_view path) override {
    return LocalFile::Open(path, O_WRONLY | O_CREAT | O_TRUNC);
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForAppending(std::string_view path) override {
    return LocalFile::Open(path, O_WRONLY | O_CREAT | O_APPEND);
  }

  absl::Status Rename(std::string_view from, std::string_view to) override {
    const std::filesystem::path target = NativePath(to);
    std::error_code error;
    std::filesystem::rename(NativePath(from), target, error);
    if (error) return Failure(error.value(), absl::StrCat("rename '", from, "' to"), to);
    return SyncName(target);
  }

  absl::Status Link(std::string_view from, std::string_view to) override {
    const std::filesystem::path target = NativePath(to);
    std::error_code error;
    std::filesystem::create_hard_link(NativePath(from), target, error);
    if (error) return Failure(error.value(), absl::StrCat("link '", from, "' to"), to);
    return SyncName(target);
  }

  absl::Status Delete(std::string_view path) override {
    const std::string native = NativePath(path);
    return std::remove(native.c_str()) == 0 ? absl::OkStatus() : Failure(errno, "delete", path);
  }

  absl::Status MakeDirectories(std::string_view path) override {
    const std::filesystem::path directory = NativePath(path);
    std::error_code error;
    std::vector<std::filesystem::path> missing;
    for (std::filesystem::path level = directory;
         level.has_relative_path() && !std::filesystem::exists(level, error) && !error;
         level = level.parent_path()) {
      missing.push_back(level);
    }
    std::filesystem::create_directories(directory, error);
    if (error) return Failure(error.value(), "make the directory", path);
    for (const std::filesystem::path& level : missing) RETURN_IF_ERROR(SyncName(level));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view path) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(NativePath(path), error), end;
         !error && entry != end; entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) return Failure(error.value(), "list", path);
    return names;
  }

  absl::StatusOr<FileStat> Stat(std::string_view path) override {
    const std::string native = NativePath(path);
    struct stat found = {};
    if (stat(native.c_str(), &found) != 0) return Failure(errno, "look up", path);
    FileStat result;
    result.size = found.st_size;
    result.is_directory = S_ISDIR(found.st_mode);
    return result;
  }
};

}  // namespace

std::unique_ptr<FileSystem> NewLocalFileSystem() { return std::make_unique<LocalFileSystem>(); }

}  // namespace tensord
