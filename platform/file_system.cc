#include "tensord/platform/file_system.h"

#include <map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "bucket_file_system.h"
#include "local_file_system.h"
#include "tensord/platform/allowed_paths.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"

namespace tensord {
namespace {

constexpr std::string_view kLocalScheme = "file";

absl::Status Unsupported(std::string_view action, std::string_view path) {
  return Unimplemented("Cannot ", action, " '", path, "': its file system does not support that");
}

class Router final : public FileSystem {
 public:
  static Router& Get() {
    static absl::NoDestructor<Router> router;
    return *router;
  }

  Router() {
    by_scheme_.emplace(kLocalScheme, NewLocalFileSystem());
    for (const char* scheme : {"gs", "s3"}) {
      by_scheme_.emplace(scheme, NewBucketFileSystem(scheme));
      replaced_.emplace(scheme, nullptr);
    }
  }

  absl::Status Register(std::string_view scheme, std::unique_ptr<FileSystem> file_system) {
    if (!IsScheme(scheme)) return InvalidArgument("Want a scheme such as 's3', got '", scheme, "'");
    if (file_system == nullptr) return InvalidArgument("The file system for ", scheme, " is null");
    MutexLock lock(mu_);
    const std::string name = absl::AsciiStrToLower(scheme);
    std::unique_ptr<FileSystem>& place = by_scheme_[name];
    if (const auto old = replaced_.find(name); old != replaced_.end() && old->second == nullptr) {
      old->second = std::move(place);
    }
    if (place != nullptr)
      return AlreadyExists("The scheme ", scheme, ":// has a file system already");
    place = std::move(file_system);
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(std::string_view path) override {
    return Route(&FileSystem::OpenForReading, path);
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(std::string_view path) override {
    return Route(&FileSystem::OpenForWriting, path);
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForAppending(std::string_view path) override {
    return Route(&FileSystem::OpenForAppending, path);
  }
  absl::Status Delete(std::string_view path) override { return Route(&FileSystem::Delete, path); }
  absl::Status MakeDirectories(std::string_view path) override {
    return Route(&FileSystem::MakeDirectories, path);
  }
  absl::StatusOr<std::vector<std::string>> List(std::string_view path) override {
    return Route(&FileSystem::List, path);
  }
  absl::StatusOr<FileStat> Stat(std::string_view path) override {
    return Route(&FileSystem::Stat, path);
  }

  absl::Status Rename(std::string_view from, std::string_view to) override {
    ASSIGN_OR_RETURN(FileSystem* const file_system, FindCommon("rename", from, to));
    return file_system->Rename(from, to);
  }
  absl::Status Link(std::string_view from, std::string_view to) override {
    ASSIGN_OR_RETURN(FileSystem* const file_system, FindCommon("link", from, to));
    return file_system->Link(from, to);
  }
  absl::Status CopyWithinStore(std::string_view from, std::string_view to) override {
    ASSIGN_OR_RETURN(FileSystem* const file_system, FindCommon("copy", from, to));
    return file_system->CopyWithinStore(from, to);
  }
  absl::Status CreateExclusively(std::string_view path, std::string_view bytes) override {
    ASSIGN_OR_RETURN(FileSystem* const file_system, Find(path));
    return file_system->CreateExclusively(path, bytes);
  }
  // Whatever is wrong with the path is left for the call that uses it.
  FileSystemTraits TraitsOf(std::string_view path) override {
    const absl::StatusOr<FileSystem*> file_system = Find(path);
    return file_system.ok() ? (*file_system)->TraitsOf(path) : FileSystemTraits();
  }

 private:
  absl::StatusOr<FileSystem*> FindCommon(std::string_view action, std::string_view from,
                                         std::string_view to) {
    ASSIGN_OR_RETURN(FileSystem* const source, Find(from));
    ASSIGN_OR_RETURN(const FileSystem* const target, Find(to));
    if (source == target) return source;
    return Unimplemented("Cannot ", action, " '", from, "' to '", to, "', on another file system");
  }

  template <typename Result>
  Result Route(Result (FileSystem::*method)(std::string_view), std::string_view path) {
    ASSIGN_OR_RETURN(FileSystem* const file_system, Find(path));
    return (file_system->*method)(path);
  }

  absl::StatusOr<FileSystem*> Find(std::string_view path) ABSL_LOCKS_EXCLUDED(mu_) {
    // A C interface would take it for the end, and so reach another file.
    if (const size_t null = path.find('\0'); null != std::string_view::npos) {
      return InvalidArgument("A path holds a null byte after '", path.substr(0, null), "'");
    }
    const std::string scheme = SchemeOf(path);
    if (scheme != kLocalScheme) RETURN_IF_ERROR(CheckRemotePathIsAllowed(path));
    MutexLock lock(mu_);
    if (const auto found = by_scheme_.find(scheme); found != by_scheme_.end()) {
      return found->second.get();
    }
    const auto append = [](std::string* out, const auto& entry) { *out += entry.first + "://"; };
    return Unimplemented("File system scheme '", scheme, "' not implemented (file: '", path,
                         "'). This program has ", absl::StrJoin(by_scheme_, ", ", append));
  }

  Mutex mu_;
  // Never shrinks, so a file system is called without the lock.
  std::map<std::string, std::unique_ptr<FileSystem>> by_scheme_ ABSL_GUARDED_BY(mu_);
  // The built-in ones that give way, once they have. Their files may still be open.
  std::map<std::string, std::unique_ptr<FileSystem>> replaced_ ABSL_GUARDED_BY(mu_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<ReadableFile>> FileSystem::OpenForReading(std::string_view path) {
  return Unsupported("read", path);
}

absl::StatusOr<std::unique_ptr<WritableFile>> FileSystem::OpenForWriting(std::string_view path) {
  return Unsupported("write", path);
}

absl::StatusOr<std::unique_ptr<WritableFile>> FileSystem::OpenForAppending(std::string_view path) {
  return Unsupported("append to", path);
}

absl::Status FileSystem::Rename(std::string_view from, std::string_view /*to*/) {
  return Unsupported("rename", from);
}

absl::Status FileSystem::Delete(std::string_view path) { return Unsupported("delete", path); }

absl::Status FileSystem::MakeDirectories(std::string_view path) {
  return Unsupported("make the directory", path);
}

absl::StatusOr<std::vector<std::string>> FileSystem::List(std::string_view path) {
  return Unsupported("list", path);
}

absl::StatusOr<FileStat> FileSystem::Stat(std::string_view path) {
  return Unsupported("look up", path);
}

absl::Status FileSystem::Link(std::string_view from, std::string_view /*to*/) {
  return Unsupported("link", from);
}

absl::Status FileSystem::CopyWithinStore(std::string_view from, std::string_view /*to*/) {
  return Unsupported("copy", from);
}

absl::Status FileSystem::CreateExclusively(std::string_view path, std::string_view /*bytes*/) {
  return Unsupported("claim", path);
}

FileSystemTraits FileSystem::TraitsOf(std::string_view /*path*/) { return {}; }

FileSystem& Files() { return Router::Get(); }

absl::Status RegisterFileSystem(std::string_view scheme, std::unique_ptr<FileSystem> file_system) {
  return Router::Get().Register(scheme, std::move(file_system));
}

bool internal::RegisterFileSystemOrDie(std::string_view scheme,
                                       std::unique_ptr<FileSystem> file_system) {
  QCHECK_OK(RegisterFileSystem(scheme, std::move(file_system)));
  return true;
}

}  // namespace tensord
