#include "tensord/lib/kernels/strings/case_ops.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "tensord/lib/kernels/strings/encodings.h"
#include "tensord/lib/kernels/strings/map_strings.h"
#include "utf8proc.h"

namespace tensord {
namespace {

int32_t TakeCharacter(std::string_view& text) {
  const int32_t code = TakeUtf8(text);
  return code == kMalformed ? kReplacementCharacter : code;
}

bool IsCased(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL ||
         category == UTF8PROC_CATEGORY_LT;
}

// Accents, and the punctuation that may stand inside a word.
bool IsCaseIgnorable(int32_t code) {
  constexpr std::u32string_view kInsideWords =
      U"'.:\u00B7\u0387\u055F\u05F4\u2018\u2019\u2024\u2027\uFE13\uFE52\uFE55\uFF07\uFF0E\uFF1A";
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
         category == UTF8PROC_CATEGORY_SK || kInsideWords.find(code) != std::u32string_view::npos;
}

bool StartsWithCased(std::string_view text) {
  while (!text.empty()) {
    if (const int32_t code = TakeCharacter(text); !IsCaseIgnorable(code)) return IsCased(code);
  }
  return false;
}

// utf8proc maps one character to one. The two exceptions are Unicode's for every language.
std::string LowerUtf8(std::string_view text) {
  std::string lower;
  for (bool follows_cased = false; !text.empty();) {
    const int32_t code = TakeCharacter(text);
    if (code == U'İ') {
      lower += "i\u0307";
    } else if (code == U'Σ' && follows_cased && !StartsWithCased(text)) {
      lower += "ς";
    } else {
      AppendUtf8(utf8proc_tolower(code), lower);
    }
    if (!IsCaseIgnorable(code)) follows_cased = IsCased(code);
  }
  return lower;
}

// The letters that grow in upper case, as ß does to SS, are those that grow when case is folded.
std::string UpperUtf8(std::string_view text) {
  std::string upper;
  while (!text.empty()) {
    const int32_t code = TakeCharacter(text);
    std::array<int32_t, 4> folded = {};
    const auto count =
        utf8proc_decompose_char(code, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
    if (count <= 1 || utf8proc_category(code) == UTF8PROC_CATEGORY_LU) {
      AppendUtf8(utf8proc_toupper(code), upper);
    } else {
      for (int i = 0; i < count; ++i) AppendUtf8(utf8proc_toupper(folded[i]), upper);
    }
  }
  return upper;
}

struct ChangeCase {
  explicit ChangeCase(const Attrs& attrs)
      : to_upper(attrs.op() == "StringUpper"), is_utf8(attrs.String("encoding") == "utf-8") {
    if (const std::string encoding = attrs.String("encoding"); !is_utf8 && !encoding.empty()) {
      attrs.Reject(InvalidArgument("only utf-8 or '' (no encoding) is supported, got ", encoding));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    return MapStrings<std::string>(context, input, is_utf8 ? 150 : 30, [&](std::string_view text) {
      if (!is_utf8 || std::all_of(text.begin(), text.end(), absl::ascii_isascii)) {
        return to_upper ? absl::AsciiStrToUpper(text) : absl::AsciiStrToLower(text);
      }
      return to_upper ? UpperUtf8(text) : LowerUtf8(text);
    });
  }

  bool to_upper;
  bool is_utf8;
};

}  // namespace

void RegisterCaseOps(OpRegistry& ops) {
  ops.Add<ChangeCase>("StringLower").Add<ChangeCase>("StringUpper");
}

}  // namespace tensord
