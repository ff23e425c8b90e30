// The one way to files. Stable: later releases only add methods, each with a default, and fields.
//
// A path is local, as "dir/x" or "file:///dir/x", is in a bucket, as "s3://bucket/x", or starts
// with a scheme that has been registered:
//
//   class HadoopFileSystem : public tensord::FileSystem { ... };
//   TENSORD_REGISTER_FILE_SYSTEM(HadoopFileSystem, "hdfs");
//
// Any call may block, and one that waits for a network should heed file_cancellation.h. An error
// names the path, and has the code that TensorFlow gives for the same cause: NOT_FOUND,
// PERMISSION_DENIED, RESOURCE_EXHAUSTED for a full disk, and so on.
#ifndef TENSORD_PLATFORM_FILE_SYSTEM_H_
#define TENSORD_PLATFORM_FILE_SYSTEM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tensord {

// Thread-safe.
class ReadableFile {
 public:
  virtual ~ReadableFile() = default;

  // Fills `buffer` with the bytes from `offset` on, and returns how many it got. That is fewer only
  // at the end of the file, which is no error.
  virtual absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> buffer) const = 0;

  // The size in bytes, if it is known without asking the store. Otherwise use Stat.
  virtual std::optional<uint64_t> KnownSize() const { return std::nullopt; }
};

// For one thread at a time. Destroying it without Close may lose what came after the last Sync.
class WritableFile {
 public:
  virtual ~WritableFile() = default;

  // Each call may cost a system call, so gather small pieces first.
  virtual absl::Status Append(std::string_view bytes) = 0;
  // Returns once readers see all that was appended, and a crash would not lose it.
  virtual absl::Status Sync() = 0;
  // Returns once readers see all that was appended. It is the last call, even if it fails.
  virtual absl::Status Close() = 0;
};

// Set the fields by name, as there may be more later.
struct FileStat {
  uint64_t size = 0;  // In bytes. Means nothing for a directory.
  bool is_directory = false;
};

// What a file system is like. The defaults describe a disk, and a store of objects has none of the
// three. Set the fields by name, as there may be more later.
struct FileSystemTraits {
  // If not, Rename is a Copy and a Delete, which take as long as the file is large. There is then
  // no need of it: a file that is being written replaces the old one in one step, at its first Sync
  // or at Close, and one that is destroyed before that leaves no trace.
  bool has_rename = true;
  // If not, OpenForAppending and each Sync may write the whole file again.
  bool has_append = true;
  // If not, a file needs no directory, and a directory may vanish with its last file.
  bool has_directories = true;
};

// Thread-safe. Each method gets whole paths, scheme included. One that a subclass leaves out gives
// UNIMPLEMENTED, so a store that is only read needs just OpenForReading and Stat.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(std::string_view path);
  // Both create the file if need be, but not its directory. The first empties it.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(std::string_view path);
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> OpenForAppending(std::string_view path);

  // Replaces any file at `to`: in one step, if the store can, since checkpoints rely on that to
  // survive a crash. Both paths belong to the same file system.
  virtual absl::Status Rename(std::string_view from, std::string_view to);
  // Deletes a file or an empty directory.
  virtual absl::Status Delete(std::string_view path);
  // Makes a directory and its parents. That it exists already is no error.
  virtual absl::Status MakeDirectories(std::string_view path);

  // The bare names of a directory's entries, without "." and "..", in any order.
  virtual absl::StatusOr<std::vector<std::string>> List(std::string_view path);
  // Follows symbolic links. NOT_FOUND if nothing is there.
  virtual absl::StatusOr<FileStat> Stat(std::string_view path);

  // Gives a file the second name `to`, which must be free. Without this, a crash can damage a
  // checkpoint in the moment when another of the same name replaces it.
  virtual absl::Status Link(std::string_view from, std::string_view to);

  // Replaces any file at `to` in one step, within the store. Needed only without `has_rename`.
  virtual absl::Status CopyWithinStore(std::string_view from, std::string_view to);

  // Makes a small file, but not its directory, and syncs it. ALREADY_EXISTS if the name is taken,
  // so of all who try, on any host, at most one succeeds. On a disk, others may see the file before
  // it has its bytes, and only its owner can read it.
  virtual absl::Status CreateExclusively(std::string_view path, std::string_view bytes);

  // Does not block, and cannot fail.
  virtual FileSystemTraits TraitsOf(std::string_view path);
};

// Every file: passes each call to the file system of the path's scheme. An unknown scheme gives
// UNIMPLEMENTED, and so does a call with paths of two file systems.
FileSystem& Files();

// Gives `file_system` the paths that start with "SCHEME://", in either case, for the rest of the
// process. It replaces the built-in "s3" or "gs", and any other scheme that is taken gives
// ALREADY_EXISTS. Thread-safe, and safe before main().
absl::Status RegisterFileSystem(std::string_view scheme, std::unique_ptr<FileSystem> file_system);

// Registers a `Class()` at start-up, and ends the process if that fails. Its target needs
// `alwayslink = True`, which tensord_op_library sets.
#define TENSORD_REGISTER_FILE_SYSTEM(Class, scheme)                                \
  [[maybe_unused]] static const bool TENSORD_INTERNAL_FILE_SYSTEM_FLAG(__LINE__) = \
      ::tensord::internal::RegisterFileSystemOrDie(scheme, std::make_unique<Class>())

#define TENSORD_INTERNAL_FILE_SYSTEM_FLAG(line) TENSORD_INTERNAL_FILE_SYSTEM_FLAG_AT(line)
#define TENSORD_INTERNAL_FILE_SYSTEM_FLAG_AT(line) tensord_has_file_system_##line

namespace internal {
bool RegisterFileSystemOrDie(std::string_view scheme, std::unique_ptr<FileSystem> file_system);
}  // namespace internal

}  // namespace tensord

#endif  // TENSORD_PLATFORM_FILE_SYSTEM_H_
