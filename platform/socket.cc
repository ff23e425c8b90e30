#include "tensord/platform/socket.h"

#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <memory>
#include <system_error>

#include "absl/strings/strip.h"

namespace tensord {
namespace {

constexpr int kOpenFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

absl::Status ErrorOf(int number) { return Unavailable(std::generic_category().message(number)); }

using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

absl::StatusOr<Addresses> Resolve(std::string_view address) {
  const size_t colon = address.rfind(':');
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const std::string port(address.substr(colon + 1));
  addrinfo wanted = {};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found)) {
    return Unavailable(gai_strerror(error));
  }
  return Addresses(found, freeaddrinfo);
}

void SetOption(int descriptor, int level, int option, int value) {
  setsockopt(descriptor, level, option, &value, sizeof value);
}

// A peer that closes a connection during a partition cannot say so. Its host answers the first
// probe after that with a reset. One that never answers is given up after a quarter of an hour.
void ProbeWhileIdle(int descriptor) {
  constexpr int kSeconds = 30;
  constexpr int kProbes = 30;
  SetOption(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, kSeconds);
  SetOption(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, kSeconds);
  SetOption(descriptor, IPPROTO_TCP, TCP_KEEPCNT, kProbes);
}

// Within one host there is no network to protect, and pacing, as by BBR, only delays each burst.
void StopPacingIfLocal(int descriptor) {
  sockaddr_in6 ends[2] = {};
  socklen_t size = sizeof ends[0];
  getsockname(descriptor, reinterpret_cast<sockaddr*>(&ends[0]), &size);
  getpeername(descriptor, reinterpret_cast<sockaddr*>(&ends[1]), &size);
  ends[0].sin6_port = ends[1].sin6_port;
  if (std::memcmp(&ends[0], &ends[1], size) != 0) return;
  constexpr std::string_view kUnpaced = "reno";  // The one that Linux always has and allows.
  setsockopt(descriptor, IPPROTO_TCP, TCP_CONGESTION, kUnpaced.data(), kUnpaced.size());
}

size_t QueuedBytes(int descriptor, int queue) {
  int count = 0;
  ioctl(descriptor, queue, &count);
  return count;
}

msghdr MessageOf(absl::Span<const iovec> parts) {
  msghdr message = {};
  message.msg_iov = const_cast<iovec*>(parts.data());
  message.msg_iovlen = std::min<size_t>(parts.size(), IOV_MAX);
  return message;
}

absl::StatusOr<size_t> BytesMoved(ssize_t result) {
  if (result > 0) return result;
  if (result == 0) return Unavailable("The connection was closed");
  if (errno == EAGAIN || errno == EINTR) return 0;
  return ErrorOf(errno);
}

}  // namespace

absl::StatusOr<Socket> Socket::Listen(std::string_view address, PortUse use) {
  ASSIGN_OR_RETURN(const Addresses local, Resolve(address));
  Socket result(socket(local->ai_family, SOCK_STREAM | kOpenFlags, 0));
  if (result.descriptor_ < 0 && errno == EAFNOSUPPORT && absl::ConsumePrefix(&address, "[::]")) {
    return Listen(absl::StrCat("0.0.0.0", address), use);
  }
  if (result.descriptor_ < 0) return ErrorOf(errno);
  SetOption(result.descriptor_, SOL_SOCKET, SO_REUSEADDR, 1);
  if (use == PortUse::kShared) SetOption(result.descriptor_, SOL_SOCKET, SO_REUSEPORT, 1);
  SetOption(result.descriptor_, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  SetOption(result.descriptor_, IPPROTO_TCP, TCP_NODELAY, 1);  // Accepted sockets inherit these.
  ProbeWhileIdle(result.descriptor_);
  if (bind(result.descriptor_, local->ai_addr, local->ai_addrlen) != 0 ||
      listen(result.descriptor_, INT_MAX) != 0) {
    return ErrorOf(errno);
  }
  return result;
}

absl::StatusOr<Socket> Socket::BeginConnect(std::string_view address) {
  ASSIGN_OR_RETURN(const Addresses remote, Resolve(address));
  Socket result(socket(remote->ai_family, SOCK_STREAM | kOpenFlags, 0));
  if (result.descriptor_ < 0) return ErrorOf(errno);
  SetOption(result.descriptor_, IPPROTO_TCP, TCP_NODELAY, 1);
  ProbeWhileIdle(result.descriptor_);
  if (connect(result.descriptor_, remote->ai_addr, remote->ai_addrlen) != 0 &&
      errno != EINPROGRESS) {
    return ErrorOf(errno);
  }
  return result;
}

absl::StatusOr<bool> Socket::IsConnected() const {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(descriptor_, SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return ErrorOf(error);
  sockaddr_in6 far = {};
  size = sizeof far;
  if (getpeername(descriptor_, reinterpret_cast<sockaddr*>(&far), &size) != 0) return false;
  StopPacingIfLocal(descriptor_);
  return true;
}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

int Socket::port() const {
  sockaddr_in6 end = {};  // Both families keep the port in the same place.
  socklen_t size = sizeof end;
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&end), &size);
  return ntohs(end.sin6_port);
}

absl::StatusOr<Socket> Socket::Accept() const {
  int accepted = accept4(descriptor_, nullptr, nullptr, kOpenFlags);
  while (accepted < 0 && errno == ECONNABORTED) {
    accepted = accept4(descriptor_, nullptr, nullptr, kOpenFlags);
  }
  if (accepted < 0) return errno == EAGAIN ? NotFound() : ErrorOf(errno);
  StopPacingIfLocal(accepted);
  return Socket(accepted);
}

absl::StatusOr<size_t> Socket::Send(absl::Span<const iovec> parts) const {
  const msghdr message = MessageOf(parts);
  return BytesMoved(sendmsg(descriptor_, &message, MSG_NOSIGNAL));
}

absl::StatusOr<size_t> Socket::Receive(absl::Span<const iovec> parts) const {
  msghdr message = MessageOf(parts);
  return BytesMoved(recvmsg(descriptor_, &message, 0));
}

absl::StatusOr<char> Socket::Peek() const {
  char byte = 0;
  ASSIGN_OR_RETURN(const size_t count, BytesMoved(recv(descriptor_, &byte, 1, MSG_PEEK)));
  if (count == 0) return NotFound();
  return byte;
}

size_t Socket::unacknowledged_bytes() const { return QueuedBytes(descriptor_, SIOCOUTQ); }
size_t Socket::unread_bytes() const { return QueuedBytes(descriptor_, SIOCINQ); }

void Socket::Break() const { shutdown(descriptor_, SHUT_RDWR); }

}  // namespace tensord
