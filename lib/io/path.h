// Paths and their parts. A scheme is part of the first directory.
#ifndef TENSORD_LIB_IO_PATH_H_
#define TENSORD_LIB_IO_PATH_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "tensord/platform/file_system.h"

namespace tensord {

// All before the last slash: "a/b" for "a/b/c", "/" for "/c", "." for "c".
std::string_view Dirname(std::string_view path);

// All after the last slash.
inline std::string_view Basename(std::string_view path) { return path.substr(path.rfind('/') + 1); }

inline std::string JoinPath(std::string_view directory, std::string_view name) {
  return absl::StrCat(directory, directory.empty() || directory.back() == '/' ? "" : "/", name);
}

// Makes sure that `path` has a directory to be in, unless its file system needs none. Blocks.
absl::Status MakeDirectoryFor(std::string_view path);

// The same, but of a local path it makes only the last directory, as stock does for a checkpoint.
// If more is missing, a volume is likely not mounted on this host: that is NOT_FOUND.
absl::Status MakeLastDirectoryFor(std::string_view path);

// The size of `file`, which is open at `path`. May block.
absl::StatusOr<uint64_t> SizeOf(const ReadableFile& file, std::string_view path);

// It looks first, since on a mount even a failed attempt waits for the writes in the directory.
void DeleteDirectoryIfEmpty(std::string_view directory);

}  // namespace tensord

#endif  // TENSORD_LIB_IO_PATH_H_
