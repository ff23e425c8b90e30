#include "tensord/runtime/core/open_connections.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "re2/re2.h"

namespace tensord {
namespace {

// A key, not for display. An IPv4 address is the same on a socket of either family.
std::string EndName(const in_addr& host, int port) { return absl::StrCat(host.s_addr, ":", port); }

std::string EndName(const in6_addr& host, int port) {
  if (IN6_IS_ADDR_V4MAPPED(&host)) return EndName(in_addr{host.s6_addr32[3]}, port);
  return absl::StrCat(std::string_view(reinterpret_cast<const char*>(&host), sizeof host), "/",
                      port);
}

std::optional<std::string> FarEndOf(int descriptor) {
  sockaddr_in6 v6 = {};
  socklen_t size = sizeof v6;
  if (getpeername(descriptor, reinterpret_cast<sockaddr*>(&v6), &size) != 0) return std::nullopt;
  if (v6.sin6_family == AF_INET6) return EndName(v6.sin6_addr, ntohs(v6.sin6_port));
  if (v6.sin6_family != AF_INET) return std::nullopt;
  sockaddr_in v4 = {};
  std::memcpy(&v4, &v6, sizeof v4);
  return EndName(v4.sin_addr, ntohs(v4.sin_port));
}

std::optional<std::string> ParseCaller(std::string_view caller) {
  static const LazyRE2 uri = {R"(ipv[46]:(?:%5B|\[)?([[:xdigit:].:]+)(?:[%\]].*)?:(\d+))"};
  std::string host;
  int port = 0;
  if (!RE2::FullMatch(caller, *uri, &host, &port)) return std::nullopt;
  if (in_addr v4; inet_pton(AF_INET, host.c_str(), &v4) == 1) return EndName(v4, port);
  if (in6_addr v6; inet_pton(AF_INET6, host.c_str(), &v6) == 1) return EndName(v6, port);
  return std::nullopt;
}

}  // namespace

OpenConnections OpenConnections::List() {
  OpenConnections open;
  std::error_code error;
  for (std::filesystem::directory_iterator file("/proc/self/fd", error), end; !error && file != end;
       file.increment(error)) {
    int descriptor = 0;
    if (!absl::SimpleAtoi(file->path().filename().native(), &descriptor)) continue;
    if (auto far_end = FarEndOf(descriptor)) open.far_ends_.insert(*std::move(far_end));
  }
  open.is_complete_ = !error;
  return open;
}

bool OpenConnections::MayInclude(std::string_view caller) const {
  const std::optional<std::string> far_end = ParseCaller(caller);
  return !is_complete_ || !far_end || far_ends_.contains(*far_end);
}

}  // namespace tensord
