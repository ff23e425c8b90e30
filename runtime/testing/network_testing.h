#ifndef TENSORD_RUNTIME_TESTING_NETWORK_TESTING_H_
#define TENSORD_RUNTIME_TESTING_NETWORK_TESTING_H_

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "tensord/runtime/net/network.h"

namespace tensord {

// A Network with a timer of its own. Its heartbeats come only when the test calls Beat.
class TestNetwork : private Timer, public Network {
 public:
  static constexpr absl::Duration kPeerTimeout = absl::Hours(1);

  explicit TestNetwork(std::shared_ptr<TlsContext> tls = nullptr)
      : Network(static_cast<Timer&>(*this), kPeerTimeout, std::move(tls)) {}
  ~TestNetwork() { Timer::Stop(); }

  using Network::Stop;
};

// Gives `input`, at most `piece_size` bytes at a time, and keeps what it is sent.
class MemoryStream final : public Stream {
 public:
  explicit MemoryStream(std::string input, size_t piece_size = std::string::npos)
      : Stream(Socket()), input_(std::move(input)), piece_size_(piece_size) {}

  absl::StatusOr<size_t> Send(absl::Span<const iovec> parts) override {
    const size_t before = output_.size();
    for (const iovec& part : parts) output_.append(static_cast<char*>(part.iov_base), part.iov_len);
    return output_.size() - before;
  }
  absl::StatusOr<size_t> Receive(absl::Span<const iovec> parts) override {
    size_t count = 0;
    for (const iovec& part : parts) {
      const size_t size = std::min(part.iov_len, piece_size_ - count);
      if (size > 0)
        count += input_.copy(static_cast<char*>(part.iov_base), size, num_read_ + count);
    }
    num_read_ += count;
    return count;
  }

  // False too if nothing was read since the last call, as by a connection that waits for memory.
  bool has_input() const {
    return std::exchange(num_read_when_asked_, num_read_) != num_read_ && num_read_ < input_.size();
  }
  const std::string& output() const { return output_; }

 private:
  const std::string input_;
  mutable size_t num_read_when_asked_ = std::string::npos;
  const size_t piece_size_;
  size_t num_read_ = 0;
  std::string output_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_TESTING_NETWORK_TESTING_H_
