#include "tensord/runtime/rpc/admission/loopback.h"

#include <netdb.h>
#include <sys/socket.h>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"
#include "tensord/platform/ip_address.h"

namespace tensord {
namespace {

// Unlike IpAddress::Parse, it takes all that the resolver does, such as "127.1".
std::optional<IpAddress> ParseLeniently(std::string_view host) {
  const std::string bare(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
  addrinfo wanted = {};
  wanted.ai_flags = AI_NUMERICHOST;
  addrinfo* found = nullptr;
  if (getaddrinfo(bare.c_str(), nullptr, &wanted, &found) != 0) return std::nullopt;
  const std::optional<IpAddress> address = IpAddress::Of(*found->ai_addr);
  freeaddrinfo(found);
  return address;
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
  if (const auto address = ParseLeniently(host); address && address->is_loopback()) {
    return address->is_v4() ? address->ToString() : "[::1]";
  }
  // Failing to bind it is better than opening the port to everyone.
  if (RE2::FullMatch(host, *mistyped)) return std::string(host);
  return std::nullopt;
}

bool IsFromThisHost(const Socket& connection) {
  const std::optional<SocketEnd> here = SocketEnd::Near(connection);
  const std::optional<SocketEnd> there = SocketEnd::Far(connection);
  return here && there &&
         (here->address == there->address ||
          (here->address.is_loopback() && there->address.is_loopback()));
}

std::string PeerAddress(const Socket& connection) {
  const std::optional<SocketEnd> there = SocketEnd::Far(connection);
  return there ? there->address.ToString() : "";
}

std::string CallerOf(const Socket& connection) {
  const std::string host = PeerAddress(connection);
  return absl::StrContains(host, ':') ? absl::StrCat("ipv6:[", host, "]:", connection.peer_port())
                                      : absl::StrCat("ipv4:", host, ":", connection.peer_port());
}

}  // namespace tensord
