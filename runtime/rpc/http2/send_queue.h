#ifndef TENSORD_RUNTIME_RPC_HTTP2_SEND_QUEUE_H_
#define TENSORD_RUNTIME_RPC_HTTP2_SEND_QUEUE_H_

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>

#include "grpcpp/support/slice.h"
#include "tensord/platform/socket.h"

namespace tensord {

// Bytes on their way into a socket. Small pieces are joined, and large ones are not copied.
class SendQueue {
 public:
  size_t size() const { return size_; }

  void Append(std::string_view bytes);
  void Append(const grpc::Slice& slice, size_t offset, size_t size);

  // Sends as much as the socket takes now.
  absl::Status SendSome(const Socket& socket);

 private:
  struct Part {
    std::string copied;
    grpc::Slice shared;  // Empty, unless `copied` is.
  };

  std::deque<Part> parts_;
  size_t sent_of_first_ = 0;
  size_t size_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_HTTP2_SEND_QUEUE_H_
