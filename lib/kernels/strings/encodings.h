// Between bytes and Unicode code points.
#ifndef TENSORD_LIB_KERNELS_STRINGS_ENCODINGS_H_
#define TENSORD_LIB_KERNELS_STRINGS_ENCODINGS_H_

#include <iconv.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "tensord/platform/status.h"

namespace tensord {

inline constexpr int32_t kMaxCodePoint = 0x10FFFF;
inline constexpr int32_t kReplacementCharacter = 0xFFFD;
// Stands for bytes that are no character.
inline constexpr int32_t kMalformed = -1;

constexpr bool IsSurrogate(int32_t code) { return code >= 0xD800 && code <= 0xDFFF; }

// Removes the first character of `bytes`, which is not empty. In place of a malformed one it
// removes the longest start of a valid sequence, or else one byte, as Unicode recommends.
int32_t TakeUtf8(std::string_view& bytes);

// `code` is in [0, kMaxCodePoint]. In UTF-8 a surrogate becomes kReplacementCharacter.
void AppendUtf8(int32_t code, std::string& bytes);
void AppendUtf16BigEndian(int32_t code, std::string& bytes);
void AppendUtf32BigEndian(int32_t code, std::string& bytes);

// Reads one encoding. The UTF encodings, ASCII and Latin-1 are built in; others are there if the
// C library's iconv has them. For one thread at a time.
class TextDecoder {
 public:
  // Takes names as ICU does, in any case and with any punctuation. "UTF-16" and "UTF-32" follow a
  // byte-order mark, and are big-endian without one.
  static absl::StatusOr<TextDecoder> Open(std::string_view encoding);

  // Calls `visit(code, offset)` for each character or kMalformed, with where its bytes start.
  void Decode(std::string_view text, absl::FunctionRef<void(int32_t, size_t)> visit);

 private:
  struct BuiltIn;
  struct CloseIconv {
    void operator()(iconv_t converter) const { iconv_close(converter); }
  };

  TextDecoder() = default;
  void DecodeWithIconv(std::string_view text, absl::FunctionRef<void(int32_t, size_t)> visit);

  const BuiltIn* built_in_ = nullptr;
  std::unique_ptr<void, CloseIconv> converter_;  // If it is not built in.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_ENCODINGS_H_
