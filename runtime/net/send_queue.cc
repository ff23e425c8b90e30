#include "tensord/runtime/net/send_queue.h"

#include <algorithm>
#include <climits>
#include <iterator>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace tensord {
namespace {

// A longer string would spend its time on growing.
constexpr size_t kMaxJoinedBytes = size_t{16} << 10;

}  // namespace

void SendQueue::Append(std::string_view bytes) {
  if (bytes.empty()) return;
  if (parts_.empty() || parts_.back().owner) {
    parts_.emplace_back();
  } else if (parts_.back().copied.size() + bytes.size() > kMaxJoinedBytes) {
    parts_.emplace_back().copied.reserve(kMaxJoinedBytes);
  }
  parts_.back().copied.append(bytes);
  size_ += bytes.size();
}

void SendQueue::Borrow(std::string_view bytes, std::shared_ptr<const void> owner) {
  parts_.push_back({"", bytes, std::move(owner)});
  size_ += bytes.size();
}

void SendQueue::Append(SendQueue other) {
  std::move(other.parts_.begin(), other.parts_.end(), std::back_inserter(parts_));
  size_ += other.size_;
}

absl::Status SendQueue::SendSome(Stream& stream) {
  while (size_ > 0 || stream.has_unsent_bytes()) {
    absl::InlinedVector<iovec, 16> unsent;
    for (size_t i = first_unsent_; i < parts_.size() && unsent.size() < IOV_MAX; ++i) {
      const std::string_view bytes = parts_[i].bytes().substr(unsent.empty() ? sent_of_first_ : 0);
      unsent.push_back({const_cast<char*>(bytes.data()), bytes.size()});
    }
    ASSIGN_OR_RETURN(size_t sent, stream.Send(unsent));
    if (sent == 0) break;
    size_ -= sent;
    for (const iovec& part : unsent) {
      if (sent < part.iov_len) break;
      sent -= part.iov_len;
      parts_[first_unsent_++].owner =
          nullptr;  // A variable that it shares may now change in place.
      sent_of_first_ = 0;
    }
    sent_of_first_ += sent;
  }
  if (size_ == 0) {
    parts_.clear();
    first_unsent_ = 0;
  }
  return absl::OkStatus();
}

}  // namespace tensord
