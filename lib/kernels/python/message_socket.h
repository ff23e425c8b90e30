#ifndef TENSORD_LIB_KERNELS_PYTHON_MESSAGE_SOCKET_H_
#define TENSORD_LIB_KERNELS_PYTHON_MESSAGE_SOCKET_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// Numbered lists of byte strings on a blocking stream socket. A message is its id, the size of the
// rest, and each part after its own size. All these are 8 bytes, little-endian. One thread may send
// while another receives, and any may call Break.
class MessageSocket {
 public:
  struct Message {
    // They point into `body`. Fails if that had no room, or is malformed.
    absl::StatusOr<std::vector<std::string_view>> Parts() const;

    uint64_t id = 0;
    absl::StatusOr<Tensor> body;
  };

  // Takes the descriptor over.
  explicit MessageSocket(int descriptor) : descriptor_(descriptor) {}
  MessageSocket(const MessageSocket&) = delete;
  MessageSocket& operator=(const MessageSocket&) = delete;
  ~MessageSocket();

  // These fail only once the connection is over.
  absl::Status Send(uint64_t id, absl::Span<const std::string_view> parts) const;
  absl::StatusOr<Message> Receive() const;

  // Hangs up, which ends the waits of both.
  void Break() const;

 private:
  absl::Status Write(std::string_view bytes) const;
  absl::Status Read(void* target, size_t size) const;
  absl::Status Skip(size_t size) const;

  const int descriptor_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_PYTHON_MESSAGE_SOCKET_H_
