#ifndef TENSORD_LIB_IO_STAGED_FILE_H_
#define TENSORD_LIB_IO_STAGED_FILE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tensord/lib/io/file_owner.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/status.h"

namespace tensord {

// A file that takes its place only once it is finished, and otherwise is deleted with this object.
// Until then it has a temporary name or, in a store that cannot rename, is an unfinished upload.
// For one thread at a time.
class StagedFile {
 public:
  // What the name of a staged file says. The views are of that name.
  struct Name {
    // Null for any other file, and for a temporary file of stock's.
    static std::optional<Name> Parse(std::string_view path);

    std::string_view destination;
    std::string_view tag;
    FileOwner owner;
  };

  // The file is made beside `destination`, which is left alone. Its name goes on with
  // ".tempstate", the digits of `tag`, and its owner.
  static absl::StatusOr<std::unique_ptr<StagedFile>> Create(std::string_view destination,
                                                            std::string_view tag = "");

  StagedFile(std::string_view destination, std::string path, std::unique_ptr<WritableFile> file);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  // Where it is written. For an upload, that is its destination.
  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }

  // Gathers small pieces. A lack of room of any kind is RESOURCE_EXHAUSTED.
  absl::Status Append(std::string_view bytes);
  // Syncs and closes the file, unless it is an upload. It is the last call that writes.
  absl::Status Finish();
  // After Finish: replaces any file at the destination, in one step.
  absl::Status Commit();

 private:
  bool IsUpload() const { return path_ == destination_; }
  absl::Status Flush();

  const std::string destination_;
  const std::string path_;
  std::unique_ptr<WritableFile> file_;
  std::string gathered_;
  uint64_t size_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_IO_STAGED_FILE_H_
