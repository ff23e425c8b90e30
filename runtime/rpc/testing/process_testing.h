#ifndef TENSORD_RUNTIME_RPC_TESTING_PROCESS_TESTING_H_
#define TENSORD_RUNTIME_RPC_TESTING_PROCESS_TESTING_H_

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensord/platform/status.h"

namespace tensord {

// A process that shares this one's output. It is killed when this object is destroyed, or when the
// thread that started it ends, however that happens. For one thread at a time.
class ChildProcess {
 public:
  // `command` is a program's path and its arguments.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(std::vector<std::string> command);

  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // As a shell gives it: 128 more than the signal, for a process that one ended. None while it
  // runs.
  std::optional<int> ExitStatus();
  // Sends the signal, unless the process has ended, and waits for its exit status.
  int Stop(int signal);

 private:
  explicit ChildProcess(pid_t pid) : pid_(pid) {}
  void Reap(int wait_options);

  const pid_t pid_;
  std::optional<int> exit_status_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TESTING_PROCESS_TESTING_H_
