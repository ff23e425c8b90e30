#include "tensord/lib/kernels/strings/encodings.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "utf8proc.h"

namespace tensord {
namespace {

constexpr int32_t kByteOrderMark = 0xFEFF;

// Removes a unit of kBytes, or what is left of one.
template <size_t kBytes, bool kBigEndian = true>
int64_t TakeUnit(std::string_view& bytes) {
  if (bytes.size() < kBytes) {
    bytes = {};
    return kMalformed;
  }
  int64_t unit = 0;
  for (size_t i = 0; i < kBytes; ++i) {
    unit = (unit << 8) | static_cast<uint8_t>(bytes[kBigEndian ? i : kBytes - 1 - i]);
  }
  bytes.remove_prefix(kBytes);
  return unit;
}

int32_t TakeLatin1(std::string_view& bytes) { return static_cast<int32_t>(TakeUnit<1>(bytes)); }

int32_t TakeAscii(std::string_view& bytes) {
  const int32_t code = TakeLatin1(bytes);
  return code < 0x80 ? code : kMalformed;
}

template <bool kBigEndian>
int32_t TakeUtf16(std::string_view& bytes) {
  const auto high = static_cast<int32_t>(TakeUnit<2, kBigEndian>(bytes));
  if (!IsSurrogate(high)) return high;
  if (high >= 0xDC00) return kMalformed;
  std::string_view rest = bytes;
  const auto low = static_cast<int32_t>(TakeUnit<2, kBigEndian>(rest));
  const bool is_pair = IsSurrogate(low) && low >= 0xDC00;
  if (is_pair || low == kMalformed) bytes = rest;
  return is_pair ? 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00) : kMalformed;
}

template <bool kBigEndian>
int32_t TakeUtf32(std::string_view& bytes) {
  const int64_t unit = TakeUnit<4, kBigEndian>(bytes);
  const auto code = static_cast<int32_t>(unit);
  return unit > kMaxCodePoint || IsSurrogate(code) ? kMalformed : code;
}

void AppendBigEndian(int32_t unit, int size, std::string& bytes) {
  for (int i = size - 1; i >= 0; --i) bytes += static_cast<char>(unit >> 8 * i);
}

// iconv's name for what ICU means by `encoding`, of which `bare` has the letters and digits.
std::string IconvName(std::string_view encoding, std::string_view bare) {
  if (bare == "shiftjis" || bare == "sjis") return "CP932";
  return absl::StrReplaceAll(encoding, {{"_", "-"}, {"/", "-"}});  // A slash would start options.
}

}  // namespace

int32_t TakeUtf8(std::string_view& bytes) {
  const int32_t lead = TakeLatin1(bytes);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return kMalformed;
  int missing = 1 + static_cast<int>(lead >= 0xE0) + static_cast<int>(lead >= 0xF0);
  // The second byte's range rules out overlong forms, surrogates and what is beyond Unicode.
  int lowest = 0x80;
  int highest = 0xBF;
  if (lead == 0xE0) lowest = 0xA0;
  if (lead == 0xF0) lowest = 0x90;
  if (lead == 0xED) highest = 0x9F;
  if (lead == 0xF4) highest = 0x8F;
  int32_t code = lead & (0x3F >> missing);
  for (; missing > 0; --missing, lowest = 0x80, highest = 0xBF) {
    const int next = bytes.empty() ? 0 : static_cast<uint8_t>(bytes[0]);
    if (next < lowest || next > highest) return kMalformed;
    code = (code << 6) | (next & 0x3F);
    bytes.remove_prefix(1);
  }
  return code;
}

void AppendUtf8(int32_t code, std::string& bytes) {
  uint8_t encoded[4];
  const auto size = utf8proc_encode_char(IsSurrogate(code) ? kReplacementCharacter : code, encoded);
  bytes.append(reinterpret_cast<const char*>(encoded), size);
}

void AppendUtf16BigEndian(int32_t code, std::string& bytes) {
  if (code < 0x10000) return AppendBigEndian(code, 2, bytes);
  AppendBigEndian(0xD800 + ((code - 0x10000) >> 10), 2, bytes);
  AppendBigEndian(0xDC00 + (code & 0x3FF), 2, bytes);
}

void AppendUtf32BigEndian(int32_t code, std::string& bytes) { AppendBigEndian(code, 4, bytes); }

struct TextDecoder::BuiltIn {
  using Take = int32_t (*)(std::string_view&);

  std::string_view name;
  Take take;
  Take swapped = nullptr;  // The other byte order, if a mark may choose it.
};

absl::StatusOr<TextDecoder> TextDecoder::Open(std::string_view encoding) {
  static constexpr BuiltIn kBuiltIn[] = {{"utf8", TakeUtf8},
                                         {"utf16", TakeUtf16<true>, TakeUtf16<false>},
                                         {"utf16be", TakeUtf16<true>},
                                         {"utf16le", TakeUtf16<false>},
                                         {"utf32", TakeUtf32<true>, TakeUtf32<false>},
                                         {"utf32be", TakeUtf32<true>},
                                         {"utf32le", TakeUtf32<false>},
                                         {"ascii", TakeAscii},
                                         {"usascii", TakeAscii},
                                         {"latin1", TakeLatin1},
                                         {"iso88591", TakeLatin1}};
  std::string bare;
  for (const char c : encoding) {
    if (absl::ascii_isalnum(c)) bare += absl::ascii_tolower(c);
  }
  TextDecoder decoder;
  for (const BuiltIn& built_in : kBuiltIn) {
    if (built_in.name != bare) continue;
    decoder.built_in_ = &built_in;
    return decoder;
  }
  if (!bare.empty()) {  // To iconv, no name means the locale's encoding.
    iconv_t converter = iconv_open("WCHAR_T", IconvName(encoding, bare).c_str());
    if (reinterpret_cast<intptr_t>(converter) != -1) {
      decoder.converter_.reset(converter);
      return decoder;
    }
  }
  return InvalidArgument("Could not create converter for input encoding: ", encoding);
}

void TextDecoder::Decode(std::string_view text, absl::FunctionRef<void(int32_t, size_t)> visit) {
  if (built_in_ == nullptr) return DecodeWithIconv(text, visit);
  BuiltIn::Take take = built_in_->take;
  std::string_view rest = text;
  if (built_in_->swapped != nullptr) {
    for (const BuiltIn::Take order : {built_in_->take, built_in_->swapped}) {
      if (std::string_view after = text; order(after) == kByteOrderMark) {
        take = order;
        rest = after;
      }
    }
  }
  // A byte-order mark counts among the bytes of the first character.
  for (size_t offset = 0; !rest.empty(); offset = text.size() - rest.size()) {
    visit(take(rest), offset);
  }
}

// Room for only one character at a time shows where each starts.
void TextDecoder::DecodeWithIconv(std::string_view text,
                                  absl::FunctionRef<void(int32_t, size_t)> visit) {
  char* next = const_cast<char*>(text.data());  // It is only read.
  size_t left = text.size();
  size_t offset = 0;
  const auto convert = [&](char** input) {
    int32_t code = kMalformed;
    auto* output = reinterpret_cast<char*>(&code);
    size_t room = sizeof code;
    errno = 0;
    iconv(converter_.get(), input, &left, &output, &room);
    return code;
  };
  for (; left > 0; offset = text.size() - left) {
    const int32_t code = convert(&next);
    if (code == kMalformed) {
      if (left == 0) break;  // The text ended with a change of state.
      const size_t skipped = errno == EINVAL ? left : 1;
      next += skipped;
      left -= skipped;
    }
    visit(code, offset);
  }
  // Some encodings hold a character back, in case an accent follows.
  if (const int32_t held = convert(nullptr); held != kMalformed) visit(held, offset);
}

}  // namespace tensord
