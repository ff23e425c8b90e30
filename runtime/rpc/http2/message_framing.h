// gRPC's messages in the bytes of a stream: each follows a flag for compression and its length.
#ifndef TENSORD_RUNTIME_RPC_HTTP2_MESSAGE_FRAMING_H_
#define TENSORD_RUNTIME_RPC_HTTP2_MESSAGE_FRAMING_H_

#include <array>
#include <cstddef>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "grpcpp/support/byte_buffer.h"
#include "tensord/platform/status.h"

namespace tensord {

inline constexpr size_t kMessagePrefixBytes = 5;
// What FramedMessage can unpack, as the value of grpc-accept-encoding.
inline constexpr std::string_view kAcceptedEncodings = "identity,deflate,gzip";

// The prefix, and then the message's own slices.
std::vector<grpc::Slice> FrameMessage(const grpc::ByteBuffer& message);

struct FramedMessage {
  // `encoding` is the value of the stream's grpc-encoding header.
  absl::StatusOr<grpc::ByteBuffer> Unpack(
      std::string_view encoding, size_t max_bytes = std::numeric_limits<size_t>::max()) const;

  grpc::Slice bytes;
  bool is_compressed = false;
};

// Gathers each message in one piece of memory.
class MessageAssembler {
 public:
  // Gives the memory for a message, or nothing if it has to wait.
  using Allocate = absl::FunctionRef<absl::StatusOr<std::optional<grpc::Slice>>(size_t bytes)>;

  // Takes bytes off the front of `input`, as far as the end of a message. A message too large for
  // protobuf or for the task's memory is refused at its prefix. Do not go on after an error. Of a
  // message that has to wait it takes only the prefix, until a later call allows the rest.
  absl::StatusOr<std::optional<FramedMessage>> Take(std::string_view& input, Allocate allocate);

  // Where the next bytes belong, so that they can be received there and need no copy. They must
  // still be given to Take. Empty until a message's length is known.
  absl::Span<char> room() const;
  bool is_between_messages() const { return prefix_size_ == 0; }

 private:
  std::array<char, kMessagePrefixBytes> prefix_ = {};
  size_t prefix_size_ = 0;
  bool has_room_ = false;
  grpc::Slice message_;
  size_t filled_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_HTTP2_MESSAGE_FRAMING_H_
