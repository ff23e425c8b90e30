#ifndef TENSORD_RUNTIME_RESTART_STATE_FOLDER_H_
#define TENSORD_RUNTIME_RESTART_STATE_FOLDER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "google/protobuf/message_lite.h"
#include "tensord/lib/io/directory_lock.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/timer.h"

namespace tensord {

// One task's folder in --state_dir. Each process that runs the task is a generation of it, and only
// the state of the latest counts. So a process that claims the next generation uses that state up.
// Any call may block. Thread-safe.
class StateFolder {
 public:
  // Of the files that Publish writes, and so of all that they lead to.
  static constexpr uint32_t kVersion = 1;

  enum class Kind { kClaim, kManifest, kRoster, kPart, kLeaving, kTemporary };
  // Its name is "GENERATION-NUMBER.KIND".
  struct File {
    std::string name() const;

    uint64_t generation = 0;
    uint64_t number = 0;
    Kind kind = Kind::kClaim;
  };

  // Makes the folder, for this user alone. It waits for a predecessor that is leaving, and fails if
  // another process of this host is using it.
  static absl::StatusOr<std::unique_ptr<StateFolder>> Open(std::string_view state_dir,
                                                           std::string_view task);

  const std::string& path() const { return path_; }
  // This process's. Its predecessor's is one less.
  uint64_t generation() const { return generation_; }
  // Comes before any write. It fails if another process has been quicker.
  absl::Status Claim();
  // Sorted by generation and number. Files of other names are left out, and left alone.
  absl::StatusOr<std::vector<File>> List() const;
  // The latest generation, if it is later than this one, and otherwise zero.
  absl::StatusOr<uint64_t> FindSuccessor() const;

  absl::StatusOr<std::unique_ptr<WritableFile>> Create(const File& file) const;
  // The file appears whole or not at all, with a version and a checksum.
  absl::Status Publish(const File& file, const google::protobuf::MessageLite& message);
  absl::Status Read(const File& file, google::protobuf::MessageLite& message) const;
  // Manifests go first, and claims last. It does nothing once there is a successor.
  void DeleteIf(absl::FunctionRef<bool(const File&)> matches) const;
  std::string PathOf(std::string_view name) const;

  // These two are for one thread at a time. Between them a successor waits.
  void AnnounceLeaving();
  void Release();

 private:
  explicit StateFolder(std::string path) : path_(std::move(path)) {}

  absl::Status MakePrivate() const;
  absl::Status AwaitPredecessor();
  absl::Status Write(const File& file, std::string_view bytes) const;

  const std::string path_;
  uint64_t generation_ = 1;
  std::unique_ptr<DirectoryLock> lock_;
  std::atomic<uint64_t> num_temporaries_ = 0;
  std::unique_ptr<Timer> timer_;  // While leaving.
  Timer::Alarm sign_of_life_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_STATE_FOLDER_H_
