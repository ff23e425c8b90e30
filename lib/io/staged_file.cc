#include "tensord/lib/io/staged_file.h"

#include <atomic>
#include <cstddef>
#include <utility>

#include "absl/strings/str_format.h"
#include "re2/re2.h"
#include "tensord/lib/io/append.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

constexpr size_t kGatherBytes = size_t{256} << 10;

}  // namespace

std::optional<StagedFile::Name> StagedFile::Name::Parse(std::string_view path) {
  static const LazyRE2 kName = {
      R"((?s)(.*)\.tempstate(\d*)_([0-9a-f]{12})([0-9a-f]{4})[0-9a-f]{8})", RE2::Latin1};
  Name name;
  if (!RE2::FullMatch(path, *kName, &name.destination, &name.tag, RE2::Hex(&name.owner.process),
                      RE2::Hex(&name.owner.day))) {
    return std::nullopt;
  }
  return name;
}

absl::StatusOr<std::unique_ptr<StagedFile>> StagedFile::Create(std::string_view destination,
                                                               std::string_view tag) {
  static std::atomic<uint32_t> count = RandomId();
  const FileOwner owner = FileOwner::Current();
  // ".tempstate" is stock's word for such a file, which people's clean-up scripts know.
  std::string path = absl::StrFormat("%s.tempstate%s_%012x%04x%08x", destination, tag,
                                     owner.process, owner.day, ++count);
  if (!Files().TraitsOf(destination).has_rename) path = destination;
  ASSIGN_OR_RETURN(std::unique_ptr<WritableFile> file, Files().OpenForWriting(path));
  return std::make_unique<StagedFile>(destination, std::move(path), std::move(file));
}

StagedFile::StagedFile(std::string_view destination, std::string path,
                       std::unique_ptr<WritableFile> file)
    : destination_(destination), path_(std::move(path)), file_(std::move(file)) {}

StagedFile::~StagedFile() {
  file_.reset();
  if (!IsUpload()) Files().Delete(path_).IgnoreError();
}

absl::Status StagedFile::Append(std::string_view bytes) {
  size_ += bytes.size();
  if (gathered_.size() + bytes.size() > kGatherBytes) RETURN_IF_ERROR(Flush());
  if (bytes.size() > kGatherBytes) return AppendForStep(*file_, bytes);
  gathered_ += bytes;
  return absl::OkStatus();
}

absl::Status StagedFile::Finish() {
  RETURN_IF_ERROR(Flush());
  if (IsUpload()) return absl::OkStatus();
  RETURN_IF_ERROR(file_->Sync());
  return file_->Close();
}

absl::Status StagedFile::Commit() {
  return IsUpload() ? file_->Close() : Files().Rename(path_, destination_);
}

absl::Status StagedFile::Flush() {
  if (gathered_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(AppendForStep(*file_, gathered_));
  gathered_.clear();
  return absl::OkStatus();
}

}  // namespace tensord
