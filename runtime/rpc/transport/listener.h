#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_LISTENER_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_LISTENER_H_

#include <atomic>
#include <thread>

#include "absl/functional/any_invocable.h"
#include "tensord/platform/socket.h"

namespace tensord {

// Accepts a port's connections on a thread of its own, and hands each on once its first byte shows
// which protocol it speaks. One that stays silent for two minutes is closed.
class Listener {
 public:
  // Gets the byte still unread, and must not block.
  using Handler = absl::AnyInvocable<void(Socket connection, char first_byte)>;

  Listener(Socket listening, Handler handler);
  // Closes the port. The handler is not called afterwards.
  ~Listener();

 private:
  void Serve();

  const Socket listening_;
  Handler handler_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_LISTENER_H_
