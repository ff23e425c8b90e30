#ifndef TENSORD_PLATFORM_SOCKET_H_
#define TENSORD_PLATFORM_SOCKET_H_

#include <sys/uio.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/types/span.h"
#include "tensord/platform/status.h"

namespace tensord {

// A TCP socket that sends without delay and never blocks. An address is "host:port" or
// "[IPv6]:port". Errors are UNAVAILABLE. One thread may send while another receives, and any may
// call Break.
class Socket {
 public:
  // A shared port may also be bound by other sockets of this user that set SO_REUSEPORT.
  enum class PortUse { kExclusive, kShared };

  // The host "[::]" means every interface, on a machine without IPv6 too.
  static absl::StatusOr<Socket> Listen(std::string_view address, PortUse use = PortUse::kExclusive);
  // The host must be an IP address. The socket becomes writable when the attempt is over.
  static absl::StatusOr<Socket> BeginConnect(std::string_view address);

  // One on which every call fails.
  Socket() = default;
  // Takes the descriptor.
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket();

  int descriptor() const { return descriptor_; }
  int port() const;

  // After BeginConnect: false while the attempt goes on.
  absl::StatusOr<bool> IsConnected() const;
  // NOT_FOUND if no connection is waiting.
  absl::StatusOr<Socket> Accept() const;

  // Each moves as many bytes as it can now, perhaps none. The end of the stream is an error.
  absl::StatusOr<size_t> Send(absl::Span<const iovec> parts) const;
  absl::StatusOr<size_t> Receive(absl::Span<const iovec> parts) const;
  // The next byte, which stays unread. NOT_FOUND if it has yet to come.
  absl::StatusOr<char> Peek() const;

  // Those that were sent and that the other host has yet to confirm.
  size_t unacknowledged_bytes() const;
  size_t unread_bytes() const;

  // Hangs up, which wakes a Poller and makes later calls fail.
  void Break() const;

 private:
  int descriptor_ = -1;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_SOCKET_H_
