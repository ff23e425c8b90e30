#include "tensord/lib/io/path.h"

#include "tensord/platform/allowed_paths.h"
#include "tensord/platform/status.h"

namespace tensord {

std::string_view Dirname(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  const bool is_root = WithoutLocalScheme(path.substr(0, slash)).empty() || path[slash - 1] == '/';
  return path.substr(0, is_root ? slash + 1 : slash);
}

absl::Status MakeDirectoryFor(std::string_view path) {
  if (!Files().TraitsOf(path).has_directories) return absl::OkStatus();
  const absl::Status made = Files().MakeDirectories(Dirname(path));
  return absl::IsUnimplemented(made) ? absl::OkStatus() : made;
}

absl::Status MakeLastDirectoryFor(std::string_view path) {
  // In a store of objects, a directory may not exist until it has a file.
  if (!IsLocalPath(path)) return MakeDirectoryFor(path);
  std::string_view directory = WithoutLocalScheme(Dirname(path));
  while (directory.size() > 1 && directory.back() == '/') directory.remove_suffix(1);
  if (absl::IsNotFound(Files().Stat(Dirname(directory)).status())) {
    return NotFound("Cannot write '", path, "': the directory '", Dirname(directory),
                    "' does not exist on this task's host");
  }
  return MakeDirectoryFor(path);
}

absl::StatusOr<uint64_t> SizeOf(const ReadableFile& file, std::string_view path) {
  if (const std::optional<uint64_t> size = file.KnownSize()) return *size;
  ASSIGN_OR_RETURN(const FileStat stat, Files().Stat(path));
  return stat.size;
}

void DeleteDirectoryIfEmpty(std::string_view directory) {
  const auto names = Files().List(directory);
  if (!names.ok() || names->empty()) Files().Delete(directory).IgnoreError();
}

}  // namespace tensord
