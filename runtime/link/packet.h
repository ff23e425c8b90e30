// One message of a link, as link.proto lays it out.
#ifndef TENSORD_RUNTIME_LINK_PACKET_H_
#define TENSORD_RUNTIME_LINK_PACKET_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/protobuf/link.pb.h"

namespace tensord {

// Bytes to send: a copy of small things, or a range of a tensor that must stay as it is.
struct PacketPart {
  std::string_view bytes() const {
    return lender.has_value() ? std::string_view(lender.data() + offset, size) : copy;
  }

  std::string copy;
  Tensor lender;
  size_t offset = 0;
  size_t size = 0;
};

struct OutgoingPacket {
  // Appends that range of a plain tensor to the payload.
  void AddPayload(const Tensor& tensor, size_t offset, size_t size);
  // The whole message. The batch must be under 2 GiB.
  std::vector<PacketPart> Serialize() &&;

  link::Batch batch;
  std::vector<PacketPart> payload;
  size_t approximate_bytes = 0;
};

// Reads a message from front to back. After an error the link must be closed.
class PacketReader {
 public:
  virtual ~PacketReader() = default;

  // Call it first. The payload follows.
  absl::Status ReadBatch(link::Batch& batch);

  size_t remaining() const { return remaining_; }
  // A null `to` skips the bytes.
  absl::Status Read(char* to, size_t size);

 protected:
  void Begin(size_t message_size) { remaining_ = message_size; }

 private:
  virtual absl::Status Take(char* to, size_t size) = 0;

  size_t remaining_ = 0;
};

// For a message that has arrived in fragments, which must outlive the reader.
class FragmentReader final : public PacketReader {
 public:
  explicit FragmentReader(absl::Span<const std::string_view> fragments);

 private:
  absl::Status Take(char* to, size_t size) override;

  absl::Span<const std::string_view> fragments_;
  size_t offset_ = 0;  // Within the first fragment.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_PACKET_H_
