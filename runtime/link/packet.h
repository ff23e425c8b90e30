// The messages of a link, as link.proto lays them out.
#ifndef TENSORD_RUNTIME_LINK_PACKET_H_
#define TENSORD_RUNTIME_LINK_PACKET_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "google/protobuf/arena.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/protobuf/link.pb.h"
#include "tensord/runtime/net/send_queue.h"

namespace tensord {

// What each end sends first. Neither HTTP/2 nor TLS begins with this letter.
inline constexpr std::string_view kLinkGreeting = "tensord link\r\n\r\n";

link::Error ToLinkError(const absl::Status& status);
// Never OK.
absl::Status FromLinkError(const link::Error& error);

// A batch has an item for each tensor, and an arena spares each two calls of malloc.
class ArenaBatch {
 public:
  link::Batch& operator*() const { return *batch_; }
  link::Batch* operator->() const { return batch_; }

 private:
  std::unique_ptr<google::protobuf::Arena> arena_ = std::make_unique<google::protobuf::Arena>();
  link::Batch* batch_ = google::protobuf::Arena::Create<link::Batch>(arena_.get());
};

struct OutgoingPacket {
  // Appends that range of a plain tensor to the payload. A large one is not copied.
  void AddPayload(const Tensor& tensor, size_t offset, size_t size);
  // The batch must be under 2 GiB.
  void WriteTo(SendQueue& queue) &&;

  ArenaBatch batch;
  SendQueue payload;
  size_t approximate_bytes = 0;
};

// Reads the greeting and then the messages of a stream, as far as their bytes have come. After an
// error the link must be closed.
class PacketReader {
 public:
  // Where the next `size` bytes go. They are skipped if `next` is null.
  struct Destination {
    char* next = nullptr;
    size_t size = 0;
  };

  // Call it when more bytes may have come.
  void Resume() { is_drained_ = false; }

  // Each gives false if the stream has no more for now. Call it again then, with the same argument.
  absl::StatusOr<bool> ReadBatch(Stream& stream, link::Batch& batch);
  // A large piece goes straight from the socket to its place.
  absl::StatusOr<bool> Fill(Stream& stream, Destination& destination);

 private:
  static constexpr size_t kBufferBytes = size_t{32} << 10;

  // Until `text_` has `size` bytes.
  absl::StatusOr<bool> ReadText(Stream& stream, size_t size);

  // Not a vector, so that the pages of an idle link's stay untouched.
  const std::unique_ptr<char[]> buffer_{new char[kBufferBytes]};
  absl::Span<const char> buffered_;
  bool is_drained_ = false;  // Whether the last read emptied the stream.

  bool is_greeted_ = false;
  std::optional<size_t> batch_size_;
  std::string text_;
  size_t text_size_ = 0;  // How much of it has been read.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_PACKET_H_
