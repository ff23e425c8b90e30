#include "tensord/lib/io/whole_file.h"

#include <cstddef>
#include <memory>

#include "absl/types/span.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {

absl::StatusOr<std::string> ReadWholeFile(std::string_view path, const Cancellation& cancellation) {
  ASSIGN_OR_RETURN(const FileStat stat, Files().Stat(path));
  if (stat.is_directory) return FailedPrecondition("Cannot read '", path, "': it is a directory");
  if (!HasRoomFor(static_cast<double>(stat.size))) {
    return OutOfMemory(absl::StrCat("reading the ", stat.size, " bytes of '", path, "'"));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, Files().OpenForReading(path));
  const auto changed = [&] { return Aborted("File '", path, "' changed while reading"); };
  if (file->KnownSize().value_or(stat.size) != stat.size) return changed();
  std::string contents(stat.size, '\0');
  constexpr size_t kBytesPerCheck = size_t{64} << 20;
  for (size_t at = 0; at < contents.size(); at += kBytesPerCheck) {
    RETURN_IF_ERROR(cancellation.status());
    const absl::Span<char> piece = absl::MakeSpan(contents).subspan(at, kBytesPerCheck);
    ASSIGN_OR_RETURN(const size_t got, file->Read(at, piece));
    if (got < piece.size()) return changed();
  }
  return contents;
}

}  // namespace tensord
