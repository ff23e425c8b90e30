// Paths and their parts. A scheme is part of the first directory.
#ifndef TENSORD_LIB_IO_PATH_H_
#define TENSORD_LIB_IO_PATH_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "tensord/platform/file_system.h"

namespace tensord {

// All before the last slash: "a/b" for "a/b/c", "/" for "/c", "." for "c".
inline std::string_view Dirname(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  const bool is_root = slash == 0 || path[slash - 1] == '/';
  return path.substr(0, is_root ? slash + 1 : slash);
}

// All after the last slash.
inline std::string_view Basename(std::string_view path) { return path.substr(path.rfind('/') + 1); }

inline std::string JoinPath(std::string_view directory, std::string_view name) {
  return absl::StrCat(directory, directory.empty() || directory.back() == '/' ? "" : "/", name);
}

// Makes sure that `path` has a directory to be in, unless its file system needs none. Blocks.
inline absl::Status MakeDirectoryFor(std::string_view path) {
  const absl::Status made = Files().MakeDirectories(Dirname(path));
  return absl::IsUnimplemented(made) ? absl::OkStatus() : made;
}

}  // namespace tensord

#endif  // TENSORD_LIB_IO_PATH_H_
