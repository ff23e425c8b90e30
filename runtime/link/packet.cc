#include "tensord/runtime/link/packet.h"

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>

#include "absl/time/clock.h"
#include "google/protobuf/io/coded_stream.h"

namespace tensord {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

// Below this, a copy costs less than a slice of its own, and frees a variable for its update.
constexpr size_t kMinLentBytes = size_t{16} << 10;

}  // namespace

void OutgoingPacket::AddPayload(const Tensor& tensor, size_t offset, size_t size) {
  approximate_bytes += size;
  if (size >= kMinLentBytes) {
    payload.push_back({"", tensor, offset, size});
    return;
  }
  if (payload.empty() || payload.back().lender.has_value()) payload.emplace_back();
  payload.back().copy.append(tensor.data() + offset, size);
}

std::vector<PacketPart> OutgoingPacket::Serialize() && {
  batch.set_sent_micros(absl::ToUnixMicros(absl::Now()));
  const size_t size = batch.ByteSizeLong();
  PacketPart head;
  head.copy.resize(sizeof(uint32_t) + size);
  auto* const start = reinterpret_cast<uint8_t*>(head.copy.data());
  std::ignore = batch.SerializeWithCachedSizesToArray(
      CodedOutputStream::WriteLittleEndian32ToArray(size, start));
  payload.insert(payload.begin(), std::move(head));
  return std::move(payload);
}

PacketReader::PacketReader(absl::Span<const std::string_view> fragments) : fragments_(fragments) {
  for (const std::string_view fragment : fragments) remaining_ += fragment.size();
}

absl::Status PacketReader::ReadBatch(link::Batch& batch) {
  uint8_t prefix[sizeof(uint32_t)] = {};
  if (remaining_ < sizeof prefix) return InvalidArgument("A link message has no size");
  Read(reinterpret_cast<char*>(prefix), sizeof prefix);
  uint32_t size = 0;
  std::ignore = CodedInputStream::ReadLittleEndian32FromArray(prefix, &size);
  if (size > remaining_) return InvalidArgument("A link message is cut short");
  std::string bytes(size, '\0');
  Read(bytes.data(), size);
  if (!batch.ParseFromString(bytes)) return InvalidArgument("A link message cannot be parsed");
  return absl::OkStatus();
}

void PacketReader::Read(char* to, size_t size) {
  remaining_ -= size;
  while (size > 0) {
    const std::string_view available = fragments_.front().substr(offset_);
    const size_t count = std::min(size, available.size());
    if (to != nullptr) to = std::copy_n(available.begin(), count, to);
    size -= count;
    offset_ += count;
    if (count == available.size()) {
      fragments_.remove_prefix(1);
      offset_ = 0;
    }
  }
}

}  // namespace tensord
