// How a server process takes SIGINT and SIGTERM.
#ifndef TENSORD_RUNTIME_RPC_STOP_SIGNALS_H_
#define TENSORD_RUNTIME_RPC_STOP_SIGNALS_H_

namespace tensord {

// Call it before starting any thread, so that only AwaitStopSignal sees them.
void BlockStopSignals();

enum class StopSender { kAnyone, kParent };

// Gives the first to come from `sender`. From then on a second one ends the process at once.
int AwaitStopSignal(StopSender sender);

// Ends the process as the signal's default action does. The kernel has none for PID 1, which exits
// with 128 + `number` instead, as a shell would report it. Safe in a signal handler.
[[noreturn]] void DieOf(int number);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_STOP_SIGNALS_H_
