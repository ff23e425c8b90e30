#include "tensord/runtime/rpc/admission/loopback.h"

#include "re2/re2.h"
#include "tensord/platform/ip_address.h"
#include "tensord/platform/name_lookup.h"

namespace tensord {
namespace {

// Unlike IpAddress::Parse, it takes all that the resolver does, such as "127.1".
std::optional<IpAddress> ParseLeniently(std::string_view host) {
  const std::optional<std::string> numeric = AsNumericAddress(absl::StrCat(host, ":0"));
  return numeric ? IpAddress::Parse(numeric->substr(0, numeric->rfind(':'))) : std::nullopt;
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

}  // namespace tensord
