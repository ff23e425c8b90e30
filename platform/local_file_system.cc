#include "local_file_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tensord/platform/allowed_paths.h"
#include "tensord/platform/background_sync.h"
#include "tensord/platform/status.h"

namespace tensord {
namespace {

using Of = LocalPlace::Of;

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

absl::StatusOr<LocalPlace> Locate(std::string_view path, Of of, std::string_view action) {
  absl::StatusOr<LocalPlace> place = LocalPlace::Find(WithoutLocalScheme(path), of);
  if (place.ok()) return place;
  return WithPrefix(absl::StrCat("Cannot ", action, " '", path, "': "), place.status());
}

absl::StatusOr<int> OpenDescriptor(std::string_view path, int flags, std::string_view action) {
  ASSIGN_OR_RETURN(const LocalPlace place, Locate(path, Of::kTarget, action));
  flags |= O_CLOEXEC | (place.is_confined() ? O_NOFOLLOW : 0);
  const int descriptor =
      RetryIfInterrupted([&] { return openat(place.directory(), place.name(), flags, 0666); });
  if (descriptor < 0) return Failure(errno, action, path);
  return descriptor;
}

// Returns 0 or an errno. A pipe or a device has nothing to sync, and some mounts cannot do it.
int SyncDescriptor(int descriptor) {
  if (RetryIfInterrupted([&] { return fsync(descriptor); }) == 0) return 0;
  return errno == EINVAL || errno == ENOTSUP || errno == ENOSYS ? 0 : errno;
}

// On a mounted bucket a sync uploads the whole file, or ends it. Buckets are mounted by FUSE, which
// a sandbox may show as 9P.
bool MayBeBucket(int descriptor) {
  constexpr int64_t kFuse = 0x65735546;
  constexpr int64_t k9p = 0x01021997;
  struct statfs mount = {};
  return fstatfs(descriptor, &mount) != 0 || mount.f_type == kFuse || mount.f_type == k9p;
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
    ASSIGN_OR_RETURN(const int descriptor, OpenDescriptor(path, flags, "open"));
    return std::make_unique<LocalFile>(descriptor, path);
  }

  LocalFile(int descriptor, std::string_view path) : descriptor_(descriptor), path_(path) {}
  LocalFile(const LocalFile&) = delete;
  LocalFile& operator=(const LocalFile&) = delete;
  ~LocalFile() override {
    background_sync_.Wait();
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

  // After an error the file is as it was, so that a full disk leaves no half record or line.
  absl::Status Append(std::string_view bytes) override {
    const WriteSignalsHeld held;
    for (size_t written = 0; written < bytes.size();) {
      const ssize_t count = RetryIfInterrupted(
          [&] { return write(descriptor_, &bytes[written], bytes.size() - written); });
      if (count < 0) {
        const int error = errno;
        TakeBack(written);
        return Failure(error, "write", path_);
      }
      written += count;
      background_sync_.Wrote(count);
    }
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    int error = background_sync_.Wait();
    if (error == 0) error = SyncDescriptor(descriptor_);
    return error == 0 ? absl::OkStatus() : Failure(error, "sync", path_);
  }

  absl::Status Close() override {
    if (const int error = background_sync_.Wait(); error != 0) {
      return Failure(error, "sync", path_);
    }
    if (close(std::exchange(descriptor_, -1)) == 0) return absl::OkStatus();
    return Failure(errno, "close", path_);
  }

 private:
  // Unless another writer has appended since, or the file cannot be cut.
  void TakeBack(size_t bytes) const {
    const off_t end = lseek(descriptor_, 0, SEEK_CUR);
    struct stat found = {};
    if (bytes == 0 || fstat(descriptor_, &found) != 0 || found.st_size != end) return;
    const off_t start = end - static_cast<off_t>(bytes);
    if (ftruncate(descriptor_, start) == 0) lseek(descriptor_, start, SEEK_SET);
  }

  int descriptor_;
  const std::string path_;
  BackgroundSync background_sync_{
      [this] { return MayBeBucket(descriptor_) ? 0 : SyncDescriptor(descriptor_); }};
};

// A new name survives a crash once its directory is synced. One that may be written but not read
// cannot be, and mounts refuse it with all kinds of errors. Only a lost write is a reason to fail.
absl::Status SyncName(const LocalPlace& place, std::string_view path) {
  const std::filesystem::path parent = std::filesystem::path(place.name()).parent_path() / ".";
  const int descriptor = openat(place.directory(), parent.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return absl::OkStatus();
  const int error = SyncDescriptor(descriptor);
  close(descriptor);
  const bool is_lost = error == EIO || error == ENOSPC || error == EDQUOT;
  return is_lost ? Failure(error, "sync the directory of", path) : absl::OkStatus();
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
    return GiveName("rename", from, to, renameat);
  }

  absl::Status Link(std::string_view from, std::string_view to) override {
    return GiveName("link", from, to,
                    [](int directory, const char* name, int new_directory, const char* new_name) {
                      return linkat(directory, name, new_directory, new_name, 0);
                    });
  }

  absl::Status CreateExclusively(std::string_view path, std::string_view bytes) override {
    ASSIGN_OR_RETURN(const LocalPlace place, Locate(path, Of::kEntry, "create"));
    const int descriptor = RetryIfInterrupted([&] {
      return openat(place.directory(), place.name(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    });
    if (descriptor < 0) return Failure(errno, "create", path);
    LocalFile file(descriptor, path);
    absl::Status status = file.Append(bytes);
    if (status.ok()) status = file.Sync();
    if (status.ok()) status = file.Close();
    if (status.ok()) status = SyncName(place, path);
    if (!status.ok()) unlinkat(place.directory(), place.name(), 0);  // So that another may try.
    return status;
  }

  absl::Status Delete(std::string_view path) override {
    ASSIGN_OR_RETURN(const LocalPlace place, Locate(path, Of::kEntry, "delete"));
    const auto remove = [&](int flags) {
      return unlinkat(place.directory(), place.name(), flags) == 0;
    };
    if (remove(0) || (errno == EISDIR && remove(AT_REMOVEDIR))) return absl::OkStatus();
    return Failure(errno, "delete", path);
  }

  absl::Status MakeDirectories(std::string_view path) override {
    constexpr std::string_view kAction = "make the directory";
    std::vector<std::string> missing;
    for (std::filesystem::path level = WithoutLocalScheme(path);
         level.has_relative_path() && absl::IsNotFound(Examine(level.native(), kAction).status());
         level = level.parent_path()) {
      if (level.has_filename()) missing.push_back(level);
    }
    for (auto level = missing.rbegin(); level != missing.rend(); ++level) {
      ASSIGN_OR_RETURN(const LocalPlace place, Locate(*level, Of::kEntry, kAction));
      if (mkdirat(place.directory(), place.name(), 0777) != 0 && errno != EEXIST) {
        return Failure(errno, kAction, path);
      }
      RETURN_IF_ERROR(SyncName(place, *level));
    }
    ASSIGN_OR_RETURN(const FileStat made, Examine(path, kAction));
    return made.is_directory ? absl::OkStatus() : Failure(ENOTDIR, kAction, path);
  }

  absl::StatusOr<std::vector<std::string>> List(std::string_view path) override {
    ASSIGN_OR_RETURN(const int descriptor, OpenDescriptor(path, O_RDONLY | O_DIRECTORY, "list"));
    const std::unique_ptr<DIR, int (*)(DIR*)> directory(fdopendir(descriptor), closedir);
    if (directory == nullptr) {
      close(descriptor);
      return Failure(ENOMEM, "list", path);
    }
    std::vector<std::string> names;
    while (true) {
      errno = 0;
      // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
      const dirent* const entry = readdir(directory.get());
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
    if (errno != 0) return Failure(errno, "list", path);
    return names;
  }

  absl::StatusOr<FileStat> Stat(std::string_view path) override { return Examine(path, "look up"); }

 private:
  static absl::StatusOr<FileStat> Examine(std::string_view path, std::string_view action) {
    ASSIGN_OR_RETURN(const LocalPlace place, Locate(path, Of::kTarget, action));
    struct stat found = {};
    const int flags = place.is_confined() ? AT_SYMLINK_NOFOLLOW : 0;
    if (fstatat(place.directory(), place.name(), &found, flags) != 0) {
      return Failure(errno, action, path);
    }
    if (S_ISLNK(found.st_mode)) return Failure(ENOENT, action, path);  // It was not resolved.
    FileStat result;
    result.size = found.st_size;
    result.is_directory = S_ISDIR(found.st_mode);
    return result;
  }

  static absl::Status GiveName(std::string_view verb, std::string_view from, std::string_view to,
                               int (*call)(int, const char*, int, const char*)) {
    const std::string action = absl::StrCat(verb, " '", from, "' to");
    ASSIGN_OR_RETURN(const LocalPlace source, Locate(from, Of::kEntry, verb));
    ASSIGN_OR_RETURN(const LocalPlace target, Locate(to, Of::kEntry, action));
    if (call(source.directory(), source.name(), target.directory(), target.name()) != 0) {
      return Failure(errno, action, to);
    }
    return SyncName(target, to);
  }
};

}  // namespace

std::unique_ptr<FileSystem> NewLocalFileSystem() { return std::make_unique<LocalFileSystem>(); }

}  // namespace tensord
