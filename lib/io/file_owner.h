#ifndef TENSORD_LIB_IO_FILE_OWNER_H_
#define TENSORD_LIB_IO_FILE_OWNER_H_

#include <cstdint>

namespace tensord {

// The process that began to write a file, so that others can tell when it will never be finished.
struct FileOwner {
  static constexpr int kProcessBits = 48;

  // This process, today.
  static FileOwner Current();

  // Whether the process is known to have ended. Only its own host and container can know that, so
  // any owner also counts as gone from the second day after `day` on.
  bool IsGone() const;

  uint64_t process = 0;  // The process id, under a hash of the kernel's boot and the pid namespace.
  uint16_t day = 0;      // Since the Unix epoch.
};

}  // namespace tensord

#endif  // TENSORD_LIB_IO_FILE_OWNER_H_
