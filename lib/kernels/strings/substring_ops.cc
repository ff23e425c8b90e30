#include "tensord/lib/kernels/strings/substring_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/broadcast.h"
#include "tensord/lib/kernels/strings/map_strings.h"
#include "tensord/lib/kernels/strings/string_tensors.h"

namespace tensord {
namespace {

// These ops find UTF-8 characters by their first bytes, and do not validate them.
bool StartsCharacter(unsigned char byte) { return (byte & 0xC0) != 0x80; }

struct StringLength {
  explicit StringLength(const Attrs& attrs) : in_bytes(attrs.String("unit") == "BYTE") {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    return MapStrings<int32_t>(context, input, in_bytes ? 1 : 10, [&](std::string_view text) {
      return static_cast<int32_t>(
          in_bytes ? text.size() : std::count_if(text.begin(), text.end(), StartsCharacter));
    });
  }

  bool in_bytes;
};

struct StringStrip {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    return MapStrings<std::string>(
        context, input, 20, [](std::string_view text) { return absl::StripAsciiWhitespace(text); });
  }
};

// A negative position counts from the end. Nothing is returned for one that is out of range.
std::optional<std::string_view> BytesAt(std::string_view text, int64_t position, int64_t length) {
  const auto size = static_cast<int64_t>(text.size());
  if (position < -size || position > size) return std::nullopt;
  return text.substr(position < 0 ? position + size : position, static_cast<size_t>(length));
}

// Unlike BytesAt, and like stock, it does not take a negative length for the rest of the string.
std::optional<std::string_view> CharactersAt(std::string_view text, int64_t position,
                                             int64_t length) {
  if (position < 0 && length < 0) return std::nullopt;
  const auto next = [&](size_t at) -> size_t {
    return std::find_if(text.begin() + at + 1, text.end(), StartsCharacter) - text.begin();
  };
  size_t begin = position < 0 ? text.size() : 0;
  for (; position > 0 && begin < text.size(); --position) begin = next(begin);
  while (position < 0 && begin > 0) {
    --begin;
    if (begin == 0 || StartsCharacter(text[begin])) ++position;
  }
  if (position != 0) return std::nullopt;
  size_t end = begin;
  for (; length > 0 && end < text.size(); --length) end = next(end);
  return text.substr(begin, end - begin);
}

// For each element of `to`, the element of `from` that broadcasting puts there.
absl::StatusOr<Tensor> BroadcastSources(Context& context, const Shape& from, const Shape& to) {
  ASSIGN_OR_RETURN(Tensor sources, context.Allocate(DataType::kInt64, from));
  const absl::Span<int64_t> elements = sources.mutable_span<int64_t>();
  std::iota(elements.begin(), elements.end(), int64_t{0});
  return from == to ? sources : BroadcastTensor(sources, to, context.pool());
}

struct Substr {
  explicit Substr(const Attrs& attrs)
      : cut(attrs.String("unit") == "BYTE" ? BytesAt : CharactersAt) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input, const Tensor& pos,
                                    const Tensor& len) const {
    if (pos.shape() != len.shape()) {
      return InvalidArgument("pos and len should have the same shape, got: ", pos.shape(), " vs. ",
                             len.shape());
    }
    ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(input.shape(), pos.shape()));
    RETURN_IF_ERROR(CheckTextFits(static_cast<double>(shape.num_elements()) * sizeof(std::string)));
    ASSIGN_OR_RETURN(const Tensor texts, BroadcastSources(context, input.shape(), shape));
    ASSIGN_OR_RETURN(const Tensor ranges, BroadcastSources(context, pos.shape(), shape));
    const Integers positions(pos);
    const Integers lengths(len);
    std::vector<std::string_view> pieces(texts.num_elements());
    for (size_t i = 0; i < pieces.size(); ++i) {
      const std::string& text = input.data<std::string>()[texts.data<int64_t>()[i]];
      const int64_t range = ranges.data<int64_t>()[i];
      const std::optional<std::string_view> piece = cut(text, positions[range], lengths[range]);
      if (!piece) {
        return InvalidArgument("pos ", positions[range], " out of range for string of ",
                               text.size(), " bytes at index ", i);
      }
      pieces[i] = *piece;
    }
    return MakeStrings(shape, pieces);
  }

  decltype(&BytesAt) cut;
};

}  // namespace

void RegisterSubstringOps(OpRegistry& ops) {
  ops.Add<StringLength>("StringLength").Add<StringStrip>("StringStrip").Add<Substr>("Substr");
}

}  // namespace tensord
