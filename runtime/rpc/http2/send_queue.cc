#include "tensord/runtime/rpc/http2/send_queue.h"

#include "absl/container/inlined_vector.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"

namespace tensord {
namespace {

constexpr size_t kMinSharedBytes = size_t{4} << 10;

}  // namespace

void SendQueue::Append(std::string_view bytes) {
  if (bytes.empty()) return;
  if (parts_.empty() || parts_.back().copied.empty()) parts_.emplace_back();
  parts_.back().copied.append(bytes);
  size_ += bytes.size();
}

void SendQueue::Append(const grpc::Slice& slice, size_t offset, size_t size) {
  if (size < kMinSharedBytes) return Append(BytesOf(slice).substr(offset, size));
  parts_.emplace_back().shared = slice.sub(offset, offset + size);
  size_ += size;
}

absl::Status SendQueue::SendSome(const Socket& socket) {
  while (size_ > 0) {
    absl::InlinedVector<iovec, 16> unsent;
    for (const Part& part : parts_) {
      std::string_view bytes = part.copied.empty() ? BytesOf(part.shared) : part.copied;
      if (unsent.empty()) bytes.remove_prefix(sent_of_first_);
      unsent.push_back({const_cast<char*>(bytes.data()), bytes.size()});
    }
    ASSIGN_OR_RETURN(size_t sent, socket.Send(unsent));
    if (sent == 0) break;
    size_ -= sent;
    for (const iovec& part : unsent) {
      if (sent < part.iov_len) break;
      sent -= part.iov_len;
      parts_.pop_front();
      sent_of_first_ = 0;
    }
    sent_of_first_ += sent;
  }
  return absl::OkStatus();
}

}  // namespace tensord
