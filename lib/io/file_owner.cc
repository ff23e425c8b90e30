#include "tensord/lib/io/file_owner.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tensord/platform/fingerprint.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

constexpr int kPidBits = 22;  // Linux's PID_MAX_LIMIT.
constexpr int kDaysUntilGone = 2;

// Equal for the processes to which a process id means the same.
uint64_t PidSpace() {
  static const uint64_t hash = [] {
    std::string boot;
    struct stat space = {};
    const bool is_known = std::ifstream("/proc/sys/kernel/random/boot_id") >> boot &&
                          stat("/proc/self/ns/pid", &space) == 0;
    return is_known ? Fingerprint64(absl::StrCat(boot, " ", space.st_ino)) : RandomId();
  }();
  return hash % (uint64_t{1} << (FileOwner::kProcessBits - kPidBits));
}

}  // namespace

FileOwner FileOwner::Current() {
  return {PidSpace() << kPidBits | static_cast<uint64_t>(getpid()),
          static_cast<uint16_t>((absl::Now() - absl::UnixEpoch()) / absl::Hours(24))};
}

bool FileOwner::IsGone() const {
  if (Current().day - day >= kDaysUntilGone) return true;
  const auto pid = static_cast<pid_t>(process % (uint64_t{1} << kPidBits));
  // Signal 0 only asks whether the process exists.
  return process >> kPidBits == PidSpace() && pid > 0 && kill(pid, 0) != 0 && errno == ESRCH;
}

}  // namespace tensord
