#include "tensord/lib/kernels/python/message_socket.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>

namespace tensord {
namespace {

// Smaller parts are gathered, so that the other end wakes once for a small message.
constexpr size_t kLargePart = 1 << 16;

void AppendNumber(uint64_t number, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

}  // namespace

absl::StatusOr<std::vector<std::string_view>> MessageSocket::Message::Parts() const {
  RETURN_IF_ERROR(body.status());
  std::vector<std::string_view> parts;
  for (std::string_view rest(body->data(), body->num_bytes()); !rest.empty();) {
    uint64_t size = 0;
    if (rest.size() < sizeof(size)) return Internal("A message ends inside the size of a part");
    std::memcpy(&size, rest.data(), sizeof(size));
    rest.remove_prefix(sizeof(size));
    if (rest.size() < size) return Internal("A message ends inside a part");
    parts.push_back(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  return parts;
}

MessageSocket::~MessageSocket() { close(descriptor_); }

absl::Status MessageSocket::Send(uint64_t id, absl::Span<const std::string_view> parts) const {
  uint64_t size = 0;
  for (const std::string_view part : parts) size += sizeof(size) + part.size();
  std::string gathered;
  AppendNumber(id, gathered);
  AppendNumber(size, gathered);
  for (const std::string_view part : parts) {
    AppendNumber(part.size(), gathered);
    if (gathered.size() + part.size() < kLargePart) {
      gathered += part;
      continue;
    }
    RETURN_IF_ERROR(Write(gathered));
    RETURN_IF_ERROR(Write(part));
    gathered.clear();
  }
  return Write(gathered);
}

absl::StatusOr<MessageSocket::Message> MessageSocket::Receive() const {
  struct {
    uint64_t id;
    uint64_t size;
  } header = {};
  RETURN_IF_ERROR(Read(&header, sizeof(header)));
  Message message{header.id,
                  Tensor::Allocate(DataType::kUint8, Shape{static_cast<int64_t>(header.size)})};
  RETURN_IF_ERROR(message.body.ok() ? Read(message.body->mutable_data(), header.size)
                                    : Skip(header.size));
  return message;
}

void MessageSocket::Break() const { shutdown(descriptor_, SHUT_RDWR); }

absl::Status MessageSocket::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "send");
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return absl::OkStatus();
}

absl::Status MessageSocket::Read(void* target, size_t size) const {
  for (size_t filled = 0; filled < size;) {
    const ssize_t count = recv(descriptor_, static_cast<char*>(target) + filled, size - filled, 0);
    if (count == 0) return Unavailable("The other end has hung up");
    if (count < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "recv");
    filled += std::max<ssize_t>(count, 0);
  }
  return absl::OkStatus();
}

absl::Status MessageSocket::Skip(size_t size) const {
  char piece[kLargePart];
  while (size > 0) {
    const size_t count = std::min(size, sizeof(piece));
    RETURN_IF_ERROR(Read(piece, count));
    size -= count;
  }
  return absl::OkStatus();
}

}  // namespace tensord
