#include "tensord/lib/kernels/strings/base64_ops.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "tensord/lib/kernels/strings/map_strings.h"

namespace tensord {
namespace {

struct EncodeBase64 {
  explicit EncodeBase64(const Attrs& attrs) : pad(attrs.Bool("pad")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    return MapStrings<std::string>(context, input, 50, [&](std::string_view bytes) {
      std::string text = absl::WebSafeBase64Escape(bytes);
      if (pad) text.resize((text.size() + 3) / 4 * 4, '=');
      return text;
    });
  }

  bool pad;
};

// Abseil would let whitespace and other padding pass, which stock refuses.
absl::Status Decode(std::string_view text, std::string& bytes) {
  if (text.size() % 4 == 1) return InvalidArgument("Base64 string length cannot be 1 modulo 4.");
  if (text.size() % 4 == 0 && absl::ConsumeSuffix(&text, "=")) absl::ConsumeSuffix(&text, "=");
  const auto is_digit = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  if (!std::all_of(text.begin(), text.end(), is_digit) ||
      !absl::WebSafeBase64Unescape(text, &bytes)) {
    return InvalidArgument("Invalid character found in base64. The web-safe form is wanted, ",
                           "with '-' and '_' for '+' and '/'");
  }
  return absl::OkStatus();
}

struct DecodeBase64 {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataType::kString, input.shape()));
    auto* bytes = result.mutable_data<std::string>();
    for (const std::string& text : input.span<std::string>())
      RETURN_IF_ERROR(Decode(text, *bytes++));
    return result;
  }
};

}  // namespace

void RegisterBase64Ops(OpRegistry& ops) {
  ops.Add<EncodeBase64>("EncodeBase64").Add<DecodeBase64>("DecodeBase64");
}

}  // namespace tensord
