#include "tensord/runtime/restart/state_folder.h"

#include <sys/stat.h>
#include <unistd.h>
#include <cstring>
#include <optional>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "tensord/lib/io/masked_crc.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/io/whole_file.h"
#include "tensord/platform/allowed_paths.h"
#include "tensord/runtime/net/async_wait.h"

namespace tensord {
namespace {

using File = StateFolder::File;
using Kind = StateFolder::Kind;

// By Kind.
constexpr std::string_view kExtensions[] = {"claim", "manifest", "roster",
                                            "part",  "leaving",  "tmp"};

constexpr absl::Duration kSignOfLifePeriod = absl::Milliseconds(500);
// A predecessor that has given no sign for this long was killed while it left.
constexpr absl::Duration kLongestSilence = absl::Seconds(5);
// For one that has been killed to let go of the folder.
constexpr absl::Duration kLockPatience = absl::Seconds(3);
constexpr absl::Duration kPollPeriod = absl::Milliseconds(50);

// Little-endian. The message follows.
struct FileHeader {
  char magic[8];
  uint32_t version;
  uint32_t crc;
  uint64_t size;
};
constexpr char kMagic[sizeof FileHeader::magic] = "tensord";

std::optional<File> ParseName(std::string_view name) {
  const std::vector<std::string_view> parts = absl::StrSplit(name, absl::ByAnyChar("-."));
  File file;
  if (parts.size() != 3 || !absl::SimpleAtoi(parts[0], &file.generation) ||
      !absl::SimpleAtoi(parts[1], &file.number)) {
    return std::nullopt;
  }
  const auto* const extension = absl::c_find(kExtensions, parts[2]);
  if (extension == std::end(kExtensions)) return std::nullopt;
  file.kind = static_cast<Kind>(extension - kExtensions);
  return file.name() == name ? std::optional(file) : std::nullopt;
}

// "ps-0" for "/job:ps/replica:0/task:0".
std::string FolderName(std::string_view task) {
  return absl::StrReplaceAll(
      task, {{"/job:", ""}, {"/replica:0/task:", "-"}, {"/replica:", "-replica"}, {"/task:", "-"}});
}

bool HasKind(const std::vector<File>& files, Kind kind) {
  return absl::c_any_of(files, [&](const File& file) {
    return file.kind == kind && file.generation == files.back().generation;
  });
}

}  // namespace

std::string StateFolder::File::name() const {
  return absl::StrCat(generation, "-", number, ".", kExtensions[static_cast<int>(kind)]);
}

absl::StatusOr<std::unique_ptr<StateFolder>> StateFolder::Open(std::string_view state_dir,
                                                               std::string_view task) {
  std::unique_ptr<StateFolder> folder(new StateFolder(JoinPath(state_dir, FolderName(task))));
  if (Files().TraitsOf(state_dir).has_directories) {
    RETURN_IF_ERROR(Files().MakeDirectories(folder->path_));
  }
  RETURN_IF_ERROR(folder->AwaitPredecessor());
  RETURN_IF_ERROR(folder->MakePrivate());
  ASSIGN_OR_RETURN(const std::vector<File> files, folder->List());
  if (!files.empty()) folder->generation_ = files.back().generation + 1;
  return folder;
}

// A mount may show any owner and ignore modes, so only a local disk is held to them.
absl::Status StateFolder::MakePrivate() const {
  if (!IsLocalPath(path_)) return absl::OkStatus();
  const std::string local(WithoutLocalScheme(path_));
  struct stat found = {};
  if (stat(local.c_str(), &found) == 0 && found.st_uid == geteuid() &&
      chmod(local.c_str(), S_IRWXU) == 0) {
    return absl::OkStatus();
  }
  if (lock_->IsOnLocalDisk()) return FailedPrecondition("'", path_, "' belongs to another user");
  LOG(WARNING) << "Cannot keep other users out of '" << absl::Utf8SafeCEscape(path_) << "'";
  return absl::OkStatus();
}

absl::Status StateFolder::AwaitPredecessor() {
  const Deadline patience(kLockPatience);
  const auto may_wait = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<File> files, List());
    if (!patience.has_passed() || HasKind(files, Kind::kLeaving)) return absl::OkStatus();
    return FailedPrecondition("Another process is running this task with '", path_, "'");
  };
  ASSIGN_OR_RETURN(lock_, DirectoryLock::Acquire(path_, may_wait));
  if (lock_->IsOnLocalDisk()) return absl::OkStatus();

  std::string last_sign;
  for (Deadline silence(kLongestSilence); !silence.has_passed(); absl::SleepFor(kPollPeriod)) {
    ASSIGN_OR_RETURN(const std::vector<File> files, List());
    if (!HasKind(files, Kind::kLeaving)) break;
    LOG_FIRST_N(INFO, 1) << "Waiting for the task's predecessor to write its state";
    const File marker{files.back().generation, 0, Kind::kLeaving};
    const std::string sign = ReadWholeFile(PathOf(marker.name()), {}).value_or("");
    if (!sign.empty() && std::exchange(last_sign, sign) != sign)
      silence = Deadline(kLongestSilence);
  }
  return absl::OkStatus();
}

absl::Status StateFolder::Claim() {
  const File claim{generation_, 0, Kind::kClaim};
  const absl::Status created = Files().CreateExclusively(PathOf(claim.name()), "");
  if (!absl::IsAlreadyExists(created)) RETURN_IF_ERROR(created);
  // The name is free again once a later generation has deleted it.
  ASSIGN_OR_RETURN(const uint64_t successor, FindSuccessor());
  if (created.ok() && successor == 0) return absl::OkStatus();
  return FailedPrecondition("Another process has just started as this task with '", path_, "'");
}

absl::StatusOr<std::vector<File>> StateFolder::List() const {
  const absl::StatusOr<std::vector<std::string>> names = Files().List(path_);
  std::vector<File> files;
  if (absl::IsNotFound(names.status())) return files;
  RETURN_IF_ERROR(names.status());
  for (const std::string& name : *names) {
    if (const std::optional<File> file = ParseName(name)) files.push_back(*file);
  }
  absl::c_sort(files, [](const File& a, const File& b) {
    return std::tie(a.generation, a.number) < std::tie(b.generation, b.number);
  });
  return files;
}

absl::StatusOr<uint64_t> StateFolder::FindSuccessor() const {
  ASSIGN_OR_RETURN(const std::vector<File> files, List());
  return files.empty() || files.back().generation <= generation_ ? 0 : files.back().generation;
}

std::string StateFolder::PathOf(std::string_view name) const { return JoinPath(path_, name); }

absl::StatusOr<std::unique_ptr<WritableFile>> StateFolder::Create(const File& file) const {
  const std::string path = PathOf(file.name());
  ASSIGN_OR_RETURN(std::unique_ptr<WritableFile> opened, Files().OpenForWriting(path));
  // The folder keeps others out, but a copy of its files would not.
  if (IsLocalPath(path)) chmod(std::string(WithoutLocalScheme(path)).c_str(), S_IRUSR | S_IWUSR);
  return opened;
}

absl::Status StateFolder::Write(const File& file, std::string_view bytes) const {
  ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> opened, Create(file));
  RETURN_IF_ERROR(opened->Append(bytes));
  RETURN_IF_ERROR(opened->Sync());
  return opened->Close();
}

absl::Status StateFolder::Publish(const File& file, const google::protobuf::MessageLite& message) {
  std::string bytes(sizeof(FileHeader), '\0');
  if (!message.AppendToString(&bytes)) {
    return ResourceExhausted("'", PathOf(file.name()), "' would have more than 2 GiB");
  }
  const std::string_view body = std::string_view(bytes).substr(sizeof(FileHeader));
  FileHeader header = {{}, kVersion, MaskedCrc(body), body.size()};
  std::memcpy(header.magic, kMagic, sizeof kMagic);
  std::memcpy(bytes.data(), &header, sizeof header);
  if (!Files().TraitsOf(path_).has_rename) return Write(file, bytes);

  const File temporary{generation_, num_temporaries_++, Kind::kTemporary};
  absl::Status status = Write(temporary, bytes);
  if (status.ok()) status = Files().Rename(PathOf(temporary.name()), PathOf(file.name()));
  if (!status.ok()) Files().Delete(PathOf(temporary.name())).IgnoreError();
  return status;
}

absl::Status StateFolder::Read(const File& file, google::protobuf::MessageLite& message) const {
  const std::string name = file.name();
  ASSIGN_OR_RETURN(const std::string bytes, ReadWholeFile(PathOf(name), {}));
  FileHeader header = {};
  if (bytes.size() < sizeof header) return DataLoss(name, " is cut short");
  std::memcpy(&header, bytes.data(), sizeof header);
  if (std::memcmp(header.magic, kMagic, sizeof kMagic) != 0) {
    return DataLoss(name, " is damaged: it does not begin as tensord's files do");
  }
  if (header.version != kVersion) {
    return Unimplemented(name, " has the unknown version ", header.version,
                         ", and this release reads version ", kVersion);
  }
  const std::string_view body = std::string_view(bytes).substr(sizeof header);
  if (body.size() < header.size) return DataLoss(name, " is cut short");
  if (body.size() != header.size || MaskedCrc(body) != header.crc ||
      !message.ParseFromString(body)) {
    return DataLoss(name, " is damaged: it does not match its checksum");
  }
  return absl::OkStatus();
}

void StateFolder::DeleteIf(absl::FunctionRef<bool(const File&)> matches) const {
  std::vector<File> files = List().value_or(std::vector<File>());
  if (files.empty() || files.back().generation > generation_) return;
  const auto turn = [](Kind kind) {
    return kind == Kind::kManifest ? 0 : kind == Kind::kClaim ? 2 : 1;
  };
  absl::c_stable_sort(files,
                      [&](const File& a, const File& b) { return turn(a.kind) < turn(b.kind); });
  for (const File& file : files) {
    if (!matches(file)) continue;
    const absl::Status deleted = Files().Delete(PathOf(file.name()));
    LOG_IF_EVERY_N_SEC(WARNING, !deleted.ok() && !absl::IsNotFound(deleted), 10)
        << absl::Utf8SafeCEscape(deleted.message());
  }
}

void StateFolder::AnnounceLeaving() {
  auto give_sign = [this, count = 0]() mutable {
    const auto marker = Create({generation_, 0, Kind::kLeaving});
    if (marker.ok() && (*marker)->Append(absl::StrCat(++count)).ok())
      (*marker)->Close().IgnoreError();
  };
  give_sign();
  timer_ = std::make_unique<Timer>();
  sign_of_life_ = timer_->Every(kSignOfLifePeriod, give_sign);
}

void StateFolder::Release() {
  if (timer_) {
    timer_ = nullptr;
    Files().Delete(PathOf(File{generation_, 0, Kind::kLeaving}.name())).IgnoreError();
  }
  lock_ = nullptr;
}

}  // namespace tensord
