#include "tensord/runtime/rpc/testing/process_testing.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "absl/memory/memory.h"

namespace tensord {
namespace {

constexpr int kCannotExecute = 127;
constexpr int kEndedBySignal = 128;

}  // namespace

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(
    std::vector<std::string> command) {
  if (command.empty()) return InvalidArgument("The command is empty");
  if (access(command[0].c_str(), X_OK) != 0) {
    return absl::ErrnoToStatus(errno, "Cannot run " + command[0]);
  }
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return absl::ErrnoToStatus(errno, "Cannot start a process");
  if (child == 0) {
    // Only system calls are safe here. The parent may have died before the first.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) {
      execv(arguments[0], arguments.data());
    }
    _exit(kCannotExecute);
  }
  return absl::WrapUnique(new ChildProcess(child));
}

ChildProcess::~ChildProcess() { Stop(SIGKILL); }

std::optional<int> ChildProcess::ExitStatus() {
  if (!exit_status_) Reap(WNOHANG);
  return exit_status_;
}

int ChildProcess::Stop(int signal) {
  if (!exit_status_) kill(pid_, signal);
  while (!exit_status_) Reap(0);
  return *exit_status_;
}

void ChildProcess::Reap(int wait_options) {
  int status = 0;
  const pid_t ended = waitpid(pid_, &status, wait_options);
  if (ended == pid_) {
    exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : kEndedBySignal + WTERMSIG(status);
  } else if (ended < 0 && errno != EINTR) {
    exit_status_ = -1;  // Something else has reaped it.
  }
}

}  // namespace tensord
