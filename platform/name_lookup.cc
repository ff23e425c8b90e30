#include "tensord/platform/name_lookup.h"

#include <netdb.h>
#include <pthread.h>
#include <sys/socket.h>

#include <memory>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

absl::StatusOr<NumericAddresses> Resolve(std::string_view address, int flags) {
  const size_t colon = address.rfind(':');
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const std::string_view port = address.substr(colon + 1);
  addrinfo wanted = {};
  wanted.ai_socktype = SOCK_STREAM;
  wanted.ai_flags = flags;
  addrinfo* first = nullptr;
  int error = getaddrinfo(host.c_str(), nullptr, &wanted, &first);
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  NumericAddresses found;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    char text[NI_MAXHOST];
    error =
        getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof text, nullptr, 0, NI_NUMERICHOST);
    if (error != 0) continue;
    found.push_back(each->ai_family == AF_INET6 ? absl::StrCat("[", text, "]:", port)
                                                : absl::StrCat(text, ":", port));
  }
  if (!found.empty()) return found;
  return Unavailable("Cannot look up the host '", absl::CEscape(host), "': ", gai_strerror(error));
}

}  // namespace

absl::StatusOr<NumericAddresses> LookUpAddress(std::string_view address) {
  return Resolve(address, 0);
}

bool RunOnLookUpThread(absl::AnyInvocable<void()> look_up) {
  using Work = absl::AnyInvocable<void()>;
  const auto run = [](void* given) -> void* {
    pthread_setname_np(pthread_self(), "tensord-names");
    const std::unique_ptr<Work> work(static_cast<Work*>(given));
    LogExceptions(*work);
    return nullptr;
  };
  auto* const owned = new Work(std::move(look_up));
  pthread_t thread = {};
  if (pthread_create(&thread, nullptr, run, owned) == 0) return pthread_detach(thread) == 0;
  delete owned;
  return false;
}

bool IsUnknownName(const absl::Status& error) {
  return absl::EndsWith(error.message(), gai_strerror(EAI_NONAME)) ||
         absl::EndsWith(error.message(), gai_strerror(EAI_NODATA));
}

std::optional<std::string> AsNumericAddress(std::string_view address) {
  const absl::StatusOr<NumericAddresses> found = Resolve(address, AI_NUMERICHOST);
  if (!found.ok()) return std::nullopt;
  return found->front();
}

}  // namespace tensord
