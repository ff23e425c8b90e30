#include "tensord/runtime/net/stream.h"

namespace tensord {

absl::StatusOr<size_t> Stream::Send(absl::Span<const iovec> parts) {
  ASSIGN_OR_RETURN(const size_t count, socket_.Send(parts));
  bytes_sent_.fetch_add(count, std::memory_order_relaxed);
  return count;
}

absl::StatusOr<size_t> Stream::Receive(absl::Span<const iovec> parts) {
  ASSIGN_OR_RETURN(const size_t count, socket_.Receive(parts));
  bytes_received_.fetch_add(count, std::memory_order_relaxed);
  return count;
}

}  // namespace tensord
