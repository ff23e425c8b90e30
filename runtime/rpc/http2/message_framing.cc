#include "tensord/runtime/rpc/http2/message_framing.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <tuple>
#include <utility>

#include "absl/strings/escaping.h"
#include "tensord/lib/io/compression.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"

namespace tensord {
namespace {

constexpr size_t kDecompressedSliceBytes = size_t{128} << 10;

absl::StatusOr<grpc::ByteBuffer> Decompress(std::string_view input, Compression compression,
                                            size_t max_bytes) {
  const std::unique_ptr<Decompressor> decompressor = Decompressor::Make(compression);
  std::vector<grpc::Slice> slices;
  size_t total = 0;
  while (!input.empty() || !decompressor->IsAtEndOfStream()) {
    ASSIGN_OR_RETURN(const grpc::Slice slice, NewSlice(kDecompressedSliceBytes));
    ASSIGN_OR_RETURN(const size_t size, decompressor->Decompress(input, WritableBytesOf(slice)));
    if (size == 0) break;
    total += size;
    RETURN_IF_ERROR(CheckMessageSize(total));
    if (total > max_bytes)
      return ResourceExhausted("A message unpacks to over ", max_bytes, " bytes");
    slices.push_back(slice.sub(0, size));
  }
  if (!decompressor->IsAtEndOfStream()) return DataLoss("A compressed message is cut short");
  return grpc::ByteBuffer(slices.data(), slices.size());
}

}  // namespace

std::vector<grpc::Slice> FrameMessage(const grpc::ByteBuffer& message) {
  std::vector<grpc::Slice> slices;
  std::ignore = message.Dump(&slices);  // A buffer that was never filled is an empty message.
  char prefix[kMessagePrefixBytes] = {};
  const uint32_t length = htonl(message.Length());
  std::memcpy(prefix + 1, &length, sizeof length);
  slices.emplace(slices.begin(), prefix, sizeof prefix);
  return slices;
}

absl::StatusOr<grpc::ByteBuffer> FramedMessage::Unpack(std::string_view encoding,
                                                       size_t max_bytes) const {
  if (!is_compressed) return grpc::ByteBuffer(&bytes, 1);
  if (encoding == "gzip") return Decompress(BytesOf(bytes), Compression::kGzip, max_bytes);
  if (encoding == "deflate") return Decompress(BytesOf(bytes), Compression::kZlib, max_bytes);
  return Unimplemented("A message is compressed with '", absl::CEscape(encoding),
                       "', and not with gzip or deflate");
}

absl::StatusOr<std::optional<FramedMessage>> MessageAssembler::Take(std::string_view& input,
                                                                    Allocate allocate) {
  if (prefix_size_ < prefix_.size()) {
    const size_t count = input.copy(&prefix_[prefix_size_], prefix_.size() - prefix_size_);
    input.remove_prefix(count);
    prefix_size_ += count;
    if (prefix_size_ < prefix_.size()) return std::nullopt;
  }
  if (!has_room_) {
    if (prefix_[0] != 0 && prefix_[0] != 1) return Internal("The call's bytes are not gRPC's");
    uint32_t length = 0;
    std::memcpy(&length, &prefix_[1], sizeof length);
    const size_t size = ntohl(length);
    RETURN_IF_ERROR(CheckMessageSize(size));
    ASSIGN_OR_RETURN(std::optional<grpc::Slice> memory, allocate(size));
    if (!memory) return std::nullopt;
    message_ = *std::move(memory);
    has_room_ = true;
  }
  const absl::Span<char> to = room();
  const size_t count = std::min(to.size(), input.size());
  if (input.data() != to.data()) input.copy(to.data(), count);
  input.remove_prefix(count);
  filled_ += count;
  if (filled_ < message_.size()) return std::nullopt;
  prefix_size_ = filled_ = 0;
  has_room_ = false;
  return FramedMessage{std::exchange(message_, {}), prefix_[0] == 1};
}

absl::Span<char> MessageAssembler::room() const {
  return WritableBytesOf(message_).subspan(filled_);
}

}  // namespace tensord
