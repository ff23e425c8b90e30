#include "tensord/runtime/status/escaping.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace tensord {
namespace {

constexpr size_t kKeptAtEachEnd = 100;

std::string Printable(std::string_view name) {
  std::string shortened(name.substr(0, 2 * kKeptAtEachEnd));
  if (name.size() > shortened.size()) {
    // Scoped names, like those of tasks, differ at the end.
    shortened = absl::StrCat(name.substr(0, kKeptAtEachEnd), "...",
                             name.substr(name.size() - kKeptAtEachEnd));
  }
  std::string result;
  for (const char byte : shortened) {
    if (absl::ascii_isprint(byte)) {
      result += byte;
    } else {
      absl::StrAppend(&result, "\\x", absl::Hex(static_cast<unsigned char>(byte), absl::kZeroPad2));
    }
  }
  return result;
}

}  // namespace

std::string EscapeHtml(std::string_view name) {
  return absl::StrReplaceAll(
      Printable(name),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string EscapeLabel(std::string_view name) {
  return absl::StrReplaceAll(Printable(name), {{"\\", "\\\\"}, {"\"", "\\\""}});
}

}  // namespace tensord
