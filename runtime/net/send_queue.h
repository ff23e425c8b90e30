#ifndef TENSORD_RUNTIME_NET_SEND_QUEUE_H_
#define TENSORD_RUNTIME_NET_SEND_QUEUE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/runtime/net/stream.h"

namespace tensord {

// Bytes on their way into a stream. Small pieces are joined, and large ones are not copied.
class SendQueue {
 public:
  // Below this, a copy costs less than a part of its own.
  static constexpr size_t kMinBorrowedBytes = size_t{2} << 10;

  size_t size() const { return size_; }

  void Append(std::string_view bytes);
  // Keeps `owner` until `bytes` have been sent.
  void Borrow(std::string_view bytes, std::shared_ptr<const void> owner);
  // None of `other` may have been sent.
  void Append(SendQueue other);

  // Sends as much as the stream takes now.
  absl::Status SendSome(Stream& stream);

 private:
  struct Part {
    std::string_view bytes() const { return owner ? borrowed : copied; }

    std::string copied;
    std::string_view borrowed;
    std::shared_ptr<const void> owner;
  };

  std::vector<Part> parts_;
  size_t first_unsent_ = 0;
  size_t sent_of_first_ = 0;
  size_t size_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_SEND_QUEUE_H_
