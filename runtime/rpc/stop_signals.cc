#include "tensord/runtime/rpc/stop_signals.h"

#include <unistd.h>

#include <csignal>

namespace tensord {
namespace {

constexpr int kEndedBySignal = 128;
constexpr int kStopSignals[] = {SIGINT, SIGTERM};

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : kStopSignals) sigaddset(&signals, number);
  return signals;
}

void SetAction(int number, void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_NODEFER;  // DieOf raises the signal that it may be handling.
  sigaction(number, &action, nullptr);
}

}  // namespace

void BlockStopSignals() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

int AwaitStopSignal(StopSender sender) {
  const sigset_t signals = StopSignals();
  siginfo_t first = {};
  while (sigwaitinfo(&signals, &first) < 0 ||
         (sender == StopSender::kParent && first.si_pid != getppid())) {
  }
  for (const int number : kStopSignals) SetAction(number, DieOf);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  return first.si_signo;
}

void DieOf(int number) {
  SetAction(number, SIG_DFL);
  raise(number);
  _exit(kEndedBySignal + number);
}

}  // namespace tensord
