#include "tensord/runtime/core/status_truncation.h"

#include <cstddef>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "tensord/platform/status.h"

namespace tensord {
namespace {

constexpr size_t kMaxBytes = 3072;
// gRPC sends '%' and each byte that is not printable as three, and allows 8 KiB of metadata.
constexpr size_t kMaxEncodedBytes = 6144;
constexpr std::string_view kMark = " ... [truncated]";

bool IsUtf8Continuation(char byte) { return (byte & 0xC0) == 0x80; }

}  // namespace

absl::Status Truncated(const absl::Status& status) {
  const std::string_view message = status.message();
  size_t kept = 0;
  for (size_t encoded = 0; kept < message.size() && kept < kMaxBytes && encoded < kMaxEncodedBytes;
       ++kept) {
    encoded += absl::ascii_isprint(message[kept]) && message[kept] != '%' ? 1 : 3;
  }
  if (kept == message.size()) return status;
  while (kept > 0 && IsUtf8Continuation(message[kept])) --kept;
  return WithMessage(status, absl::StrCat(message.substr(0, kept), kMark));
}

}  // namespace tensord
