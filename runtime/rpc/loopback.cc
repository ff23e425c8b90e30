#include "tensord/runtime/rpc/loopback.h"

#include <netdb.h>
#include <sys/socket.h>

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"

namespace tensord {
namespace {

// The usual spelling, in which an IPv4 address mapped into IPv6 is plain IPv4. Empty on failure.
std::string Spell(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> text = {};
  if (getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return "";
  }
  const std::string_view host = text.data();
  return std::string(absl::StrContains(host, '.') ? absl::StripPrefix(host, "::ffff:") : host);
}

// `get_name` is getsockname or getpeername.
std::string AddressOfEnd(const Socket& connection, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage = {};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  return get_name(connection.descriptor(), address, &size) == 0 ? Spell(address, size) : "";
}

// Empty if `host` is a name.
std::string Respell(std::string_view host) {
  const std::string bare(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
  addrinfo wanted = {};
  wanted.ai_flags = AI_NUMERICHOST;
  addrinfo* found = nullptr;
  if (getaddrinfo(bare.c_str(), nullptr, &wanted, &found) != 0) return "";
  std::string spelling = Spell(found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
  return spelling;
}

bool IsLoopback(std::string_view spelling) {
  return absl::StartsWith(spelling, "127.") || spelling == "::1" ||
         absl::StartsWith(spelling, "::1%");
}

}  // namespace

std::optional<std::string> LoopbackInterface(std::string_view host) {
  static const LazyRE2 ipv4_name = {R"((?i)((.+\.)?localhost|localhost4?(\.localdomain4?)?)\.?)"};
  static const LazyRE2 ipv6_name = {
      R"((?i)(ip6-(localhost|loopback)|localhost6(\.localdomain6)?)\.?)"};
  static const LazyRE2 mistyped = {R"(127\.[\d.]*|\[::1%.*)"};
  // By name it could bind IPv6 alone, and so miss that the IPv4 port is taken.
  if (RE2::FullMatch(host, *ipv4_name)) return "127.0.0.1";
  if (RE2::FullMatch(host, *ipv6_name)) return "[::1]";
  const std::string spelling = Respell(host);
  if (IsLoopback(spelling)) return absl::StrContains(spelling, ':') ? "[::1]" : spelling;
  // Failing to bind it is better than opening the port to everyone.
  if (RE2::FullMatch(host, *mistyped)) return std::string(host);
  return std::nullopt;
}

bool IsFromThisHost(const Socket& connection) {
  const std::string here = AddressOfEnd(connection, getsockname);
  const std::string there = PeerAddress(connection);
  return !there.empty() && (here == there || (IsLoopback(here) && IsLoopback(there)));
}

std::string PeerAddress(const Socket& connection) { return AddressOfEnd(connection, getpeername); }

std::string CallerOf(const Socket& connection) {
  const std::string host = PeerAddress(connection);
  return absl::StrContains(host, ':') ? absl::StrCat("ipv6:[", host, "]:", connection.peer_port())
                                      : absl::StrCat("ipv4:", host, ":", connection.peer_port());
}

}  // namespace tensord
