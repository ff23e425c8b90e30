#include "tensord/runtime/link/packet.h"

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/time/clock.h"
#include "google/protobuf/io/coded_stream.h"

namespace tensord {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

// A slow copy of this much costs only microseconds.
constexpr size_t kMaxUnalignedBytes = size_t{16} << 10;
constexpr size_t kFirstTextBytes = size_t{64} << 10;
constexpr size_t kLargePieceBytes = size_t{16} << 10;
constexpr size_t kBytesAfterLargePiece = 256;

// Linux copies a socket's bytes with `rep movsb`. On Zen 3 that is 15 times slower if the target is
// 1 to 31 bytes further into its page than the source, which is where a lone tensor would land.
void AlignPayload(link::Batch& batch) {
  constexpr size_t kAlignment = 32;
  batch.set_padding(" ");
  const size_t excess = (sizeof(uint32_t) + batch.ByteSizeLong()) % kAlignment;
  batch.mutable_padding()->append((kAlignment - excess) % kAlignment, ' ');
}

}  // namespace

link::Error ToLinkError(const absl::Status& status) {
  link::Error error;
  error.set_code(status.raw_code());
  error.set_message(status.message());
  status.ForEachPayload([&](std::string_view key, const absl::Cord& value) {
    (*error.mutable_payloads())[key] = std::string(value);
  });
  return error;
}

absl::Status FromLinkError(const link::Error& error) {
  absl::Status status(static_cast<absl::StatusCode>(error.code()), error.message());
  status.Update(Internal("The other task failed without saying why"));
  for (const auto& [key, value] : error.payloads()) status.SetPayload(key, absl::Cord(value));
  return status;
}

void OutgoingPacket::AddPayload(const Tensor& tensor, size_t offset, size_t size) {
  approximate_bytes += size;
  const std::string_view bytes(tensor.data() + offset, size);
  if (size < SendQueue::kMinBorrowedBytes) return payload.Append(bytes);
  payload.Borrow(bytes, std::make_shared<Tensor>(tensor));
}

void OutgoingPacket::WriteTo(SendQueue& queue) && {
  batch->set_sent_micros(absl::ToUnixMicros(absl::Now()));
  if (payload.size() > kMaxUnalignedBytes) AlignPayload(*batch);
  const size_t size = batch->ByteSizeLong();
  std::string head(sizeof(uint32_t) + size, '\0');
  std::ignore = batch->SerializeWithCachedSizesToArray(
      CodedOutputStream::WriteLittleEndian32ToArray(size, reinterpret_cast<uint8_t*>(head.data())));
  queue.Append(head);
  queue.Append(std::move(payload));
}

absl::StatusOr<bool> PacketReader::ReadBatch(Stream& stream, link::Batch& batch) {
  if (!is_greeted_) {
    ASSIGN_OR_RETURN(is_greeted_, ReadText(stream, kLinkGreeting.size()));
    if (text_.compare(0, text_size_, kLinkGreeting.substr(0, text_size_)) != 0) {
      return Unavailable("The peer speaks another protocol");
    }
    if (!is_greeted_) return false;
    text_size_ = 0;
  }
  if (!batch_size_) {
    // Within a message more is on its way, and asking again costs less than being woken.
    if (is_drained_ && buffered_.empty() && text_size_ == 0) return false;
    ASSIGN_OR_RETURN(const bool has_size, ReadText(stream, sizeof(uint32_t)));
    if (!has_size) return false;
    uint32_t size = 0;
    std::ignore = CodedInputStream::ReadLittleEndian32FromArray(
        reinterpret_cast<const uint8_t*>(text_.data()), &size);
    batch_size_ = size;
    text_size_ = 0;
  }
  ASSIGN_OR_RETURN(const bool is_whole, ReadText(stream, *batch_size_));
  if (!is_whole) return false;
  const bool is_parsed = batch.ParseFromString(std::string_view(text_.data(), text_size_));
  batch_size_.reset();
  text_size_ = 0;
  if (text_.size() > kFirstTextBytes) std::string().swap(text_);
  if (!is_parsed) return InvalidArgument("A link message cannot be parsed");
  return true;
}

// The size is only a claim, so memory is taken as the bytes come.
absl::StatusOr<bool> PacketReader::ReadText(Stream& stream, size_t size) {
  while (text_size_ < size) {
    const size_t end = std::min(size, 2 * text_size_ + kFirstTextBytes);
    if (text_.size() < end) text_.resize(end);
    Destination rest{&text_[text_size_], end - text_size_};
    ASSIGN_OR_RETURN(const bool is_filled, Fill(stream, rest));
    text_size_ = end - rest.size;
    if (!is_filled) return false;
  }
  return true;
}

absl::StatusOr<bool> PacketReader::Fill(Stream& stream, Destination& destination) {
  auto& [next, size] = destination;
  while (true) {
    const size_t copied = std::min(size, buffered_.size());
    if (next != nullptr) next = std::copy_n(buffered_.begin(), copied, next);
    buffered_.remove_prefix(copied);
    size -= copied;
    if (size == 0) return true;

    const size_t direct = next == nullptr ? 0 : size;
    // More of the same is likely to follow a large piece, and should not pass through the buffer.
    const size_t spare = direct >= kLargePieceBytes ? kBytesAfterLargePiece : kBufferBytes;
    ASSIGN_OR_RETURN(const size_t count, stream.Receive({{next, direct}, {buffer_.get(), spare}}));
    is_drained_ = count < direct + spare;
    if (count == 0) return false;
    const size_t placed = std::min(count, direct);
    if (next != nullptr) next += placed;
    size -= placed;
    buffered_ = absl::MakeConstSpan(buffer_.get(), count - placed);
  }
}

}  // namespace tensord
