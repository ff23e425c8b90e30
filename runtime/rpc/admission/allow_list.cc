#include "tensord/runtime/rpc/admission/allow_list.h"

#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "re2/re2.h"
#include "tensord/runtime/rpc/admission/loopback.h"

namespace tensord {
namespace {

constexpr int kV4Bits = 32;
constexpr int kV6Bits = 128;
constexpr int kV4LoopbackBits = 8;

// A last label of digits makes it a mistyped address, which the resolver would take for another.
bool IsHostName(std::string_view text) {
  static const LazyRE2 name = {R"((\w[\w-]*\.)*\w[\w-]*\.?)"};
  static const LazyRE2 numeric = {R"((?i)(.*\.)?(\d+|0x[[:xdigit:]]*)\.?)"};
  return RE2::FullMatch(text, *name) && !RE2::FullMatch(text, *numeric);
}

std::string_view HintFor(std::string_view entry) {
  static const LazyRE2 with_port = {R"((\w+://)?([\w.-]+|\[.*\]):\d+/?)"};
  if (RE2::FullMatch(entry, *with_port)) return "a host without its port";
  if (absl::StrContains(entry, '*')) return "'any', or a range such as 10.0.0.0/8, and no wildcard";
  return "an address, a range such as 10.0.0.0/8, a host name, 'localhost' or 'any'";
}

}  // namespace

absl::Status AllowList::Add(std::string_view entries) {
  absl::ConsumePrefix(&entries, "\xEF\xBB\xBF");
  for (const std::string_view entry :
       absl::StrSplit(entries, absl::ByAnyChar(",; \t\r\n"), absl::SkipEmpty())) {
    RETURN_IF_ERROR(
        WithSuffix(AddEntry(entry), absl::StrCat(", got '", absl::CEscape(entry), "'")));
  }
  return absl::OkStatus();
}

absl::Status AllowList::AddEntry(std::string_view entry) {
  if (absl::EqualsIgnoreCase(entry, "any")) {
    has_everyone_ = true;
    return absl::OkStatus();
  }
  if (IsHostName(entry)) {
    if (LoopbackInterface(entry)) {
      has_local_users_ = true;
    } else {
      names_.emplace_back(entry);
    }
    return absl::OkStatus();
  }
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(entry, absl::MaxSplits('/', 1));
  const std::optional<IpAddress> base = IpAddress::Parse(parts.first);
  if (!base) return InvalidArgument("want ", HintFor(entry));
  const int most = absl::StrContains(parts.first, ':') ? kV6Bits : kV4Bits;
  // The prefix of a mapped address counts the bits that map it.
  const int least = base->is_v4() ? most - kV4Bits : 0;
  int bits = most;
  if (parts.first == entry) {
    if (absl::c_all_of(base->bytes(), [](uint8_t byte) { return byte == 0; })) {
      return InvalidArgument("want 'any' for everyone, or the address of a host");
    }
  } else if (!absl::SimpleAtoi(parts.second, &bits) || bits < least || bits > most) {
    return InvalidArgument("want a prefix length of ", least, " to ", most, " after the slash");
  }
  ranges_.push_back({*base, bits - least});
  return absl::OkStatus();
}

bool AllowList::HasOtherHost(const IpAddress& address) const {
  return has_everyone_ || absl::c_any_of(ranges_, [&](const Range& range) {
           return address.SharesPrefix(range.base, range.bits);
         });
}

bool AllowList::HasLocalUsers(const IpAddress& address) const {
  return has_everyone_ || has_local_users_ || absl::c_any_of(ranges_, [&](const Range& range) {
           return range.base.is_loopback() &&
                  range.bits >= (range.base.is_v4() ? kV4LoopbackBits : kV6Bits) &&
                  address.SharesPrefix(range.base, range.bits);
         });
}

}  // namespace tensord
