#ifndef TENSORD_RUNTIME_NET_STREAM_H_
#define TENSORD_RUNTIME_NET_STREAM_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "tensord/platform/socket.h"

namespace tensord {

// The bytes of a connection: in plain text, or under TLS in a subclass. No call blocks, and errors
// are UNAVAILABLE. One thread may send while another receives.
class Stream {
 public:
  explicit Stream(Socket socket) : socket_(std::move(socket)) {}
  virtual ~Stream() = default;

  const Socket& socket() const { return socket_; }
  Socket TakeSocket() && { return std::move(socket_); }

  // Call it whenever the socket is ready, until it gives true, and before any of the rest. It gives
  // UNAUTHENTICATED if either end refuses the other.
  virtual absl::StatusOr<bool> Handshake() { return true; }

  // Takes as many bytes as it can now, perhaps none.
  virtual absl::StatusOr<size_t> Send(absl::Span<const iovec> parts);
  // Whether some that Send took still wait for room in the socket. Any Send moves them on.
  virtual bool has_unsent_bytes() const { return false; }
  // Gives fewer bytes than `parts` hold only if no more have come, and may overwrite the rest. The
  // stream's end is an error.
  virtual absl::StatusOr<size_t> Receive(absl::Span<const iovec> parts);
  // The next byte, which stays unread. NOT_FOUND if it has yet to come.
  virtual absl::StatusOr<char> Peek() { return socket_.Peek(); }

  // What has passed through the socket so far. Any thread may ask.
  uint64_t bytes_sent() const { return bytes_sent_.load(std::memory_order_relaxed); }
  uint64_t bytes_received() const { return bytes_received_.load(std::memory_order_relaxed); }

 private:
  Socket socket_;
  std::atomic<uint64_t> bytes_sent_ = 0;
  std::atomic<uint64_t> bytes_received_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_STREAM_H_
