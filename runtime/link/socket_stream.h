#ifndef TENSORD_RUNTIME_LINK_SOCKET_STREAM_H_
#define TENSORD_RUNTIME_LINK_SOCKET_STREAM_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "tensord/platform/socket.h"
#include "tensord/runtime/core/fault_options.h"
#include "tensord/runtime/link/packet.h"

namespace tensord {

// A link's message on its way into a socket, behind its size.
class SocketMessage {
 public:
  explicit SocketMessage(std::vector<PacketPart> parts);

  size_t remaining() const { return remaining_; }
  // Sends as much as the socket takes now.
  absl::Status SendSome(const Socket& socket);

 private:
  std::vector<PacketPart> parts_;
  std::vector<iovec> unsent_;
  size_t next_ = 0;  // In `unsent_`.
  size_t remaining_ = 0;
};

// Reads such messages, and blocks to do so. Large pieces go straight into their tensors.
class SocketReader final : public PacketReader {
 public:
  // A read fails with DEADLINE_EXCEEDED if no byte comes for `timeout`. Only the time counts for
  // which the peer `is_awaited`.
  SocketReader(const Socket& socket, absl::Duration timeout, absl::AnyInvocable<bool()> is_awaited)
      : socket_(socket),
        timeout_(timeout),
        heartbeat_period_(timeout / kHeartbeatsPerTimeout),
        is_awaited_(std::move(is_awaited)) {}

  // Skips what is left of this message, and waits for the next.
  absl::Status NextMessage();

 private:
  absl::Status Take(char* to, size_t size) override;
  absl::Status AwaitBytes();

  const Socket& socket_;
  const absl::Duration timeout_;
  const absl::Duration heartbeat_period_;
  absl::AnyInvocable<bool()> is_awaited_;
  std::vector<char> buffer_ = std::vector<char>(size_t{32} << 10);
  absl::Span<const char> buffered_;
  bool is_drained_ = false;  // Whether the last read emptied the socket.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_SOCKET_STREAM_H_
