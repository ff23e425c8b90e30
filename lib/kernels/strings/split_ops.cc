#include "tensord/lib/kernels/strings/split_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "tensord/lib/kernels/strings/string_tensors.h"

namespace tensord {
namespace {

using Tokens = std::vector<std::string_view>;

// `split` appends the tokens of a string, given the separator.
absl::Status SplitRows(Context& context,
                       absl::FunctionRef<void(std::string_view, std::string_view, Tokens&)> split) {
  const Tensor& input = context.input(0);
  if (input.rank() != 1) {
    return InvalidArgument("input must be a vector, got shape: ", input.shape());
  }
  if (context.input(1).rank() != 0) {
    return InvalidArgument("delimiter must be a scalar, got shape: ", context.input(1).shape());
  }
  Tokens tokens;
  std::vector<int64_t> counts;
  counts.reserve(input.num_elements());
  for (const std::string& text : input.span<std::string>()) {
    const size_t before = tokens.size();
    split(text, context.input(1).scalar<std::string>(), tokens);
    counts.push_back(static_cast<int64_t>(tokens.size() - before));
  }

  const auto total = static_cast<int64_t>(tokens.size());
  ASSIGN_OR_RETURN(Tensor values, MakeStrings({total}, tokens));
  ASSIGN_OR_RETURN(Tensor indices, context.Allocate(DataType::kInt64, {total, 2}));
  auto* index = indices.mutable_data<int64_t>();
  int64_t widest = 0;
  for (int64_t row = 0; row < input.dim(0); ++row) {
    widest = std::max(widest, counts[row]);
    for (int64_t column = 0; column < counts[row]; ++column) {
      *index++ = row;
      *index++ = column;
    }
  }
  context.set_output(0, std::move(indices));
  context.set_output(1, std::move(values));
  context.set_output(2, Tensor::Vector<int64_t>({input.dim(0), widest}));
  return absl::OkStatus();
}

// Splits at each of the delimiter's bytes, or into single bytes if it has none.
struct StringSplit {
  explicit StringSplit(const Attrs& attrs) : skip_empty(attrs.Bool("skip_empty")) {}

  absl::Status operator()(Context& context) const {
    return SplitRows(context, [&](std::string_view text, std::string_view marks, Tokens& tokens) {
      if (text.empty()) return;
      const auto keep = [&](const auto& pieces) {
        for (const std::string_view piece : pieces) {
          if (!piece.empty() || !skip_empty) tokens.push_back(piece);
        }
      };
      if (marks.size() == 1) return keep(absl::StrSplit(text, marks[0]));
      keep(absl::StrSplit(text, absl::ByAnyChar(marks)));
    });
  }

  bool skip_empty;
};

// Splits as Python does: at a separator, or at runs of whitespace if that is empty.
struct StringSplitV2 {
  explicit StringSplitV2(const Attrs& attrs) : max_splits(attrs.Int("maxsplit")) {}

  absl::Status operator()(Context& context) const {
    return SplitRows(context, [&](std::string_view text, std::string_view mark, Tokens& tokens) {
      mark.empty() && max_splits != 0 ? AtWhitespace(text, tokens) : At(mark, text, tokens);
    });
  }

  void At(std::string_view mark, std::string_view text, Tokens& tokens) const {
    for (int64_t splits = 0; splits != max_splits; ++splits) {
      const size_t end = text.find(mark);
      if (end == std::string_view::npos) break;
      tokens.push_back(text.substr(0, end));
      text.remove_prefix(end + mark.size());
    }
    tokens.push_back(text);
  }

  // Unlike Python, stock gives what follows the last permitted split even if that is nothing.
  void AtWhitespace(std::string_view text, Tokens& tokens) const {
    for (int64_t splits = 0;; ++splits) {
      text = absl::StripLeadingAsciiWhitespace(text);
      if (splits == max_splits) return tokens.push_back(text);
      if (text.empty()) return;
      const size_t end = std::find_if(text.begin(), text.end(), absl::ascii_isspace) - text.begin();
      tokens.push_back(text.substr(0, end));
      text.remove_prefix(end);
    }
  }

  int64_t max_splits;  // Negative for no limit.
};

}  // namespace

void RegisterSplitOps(OpRegistry& ops) {
  ops.Add<StringSplit>("StringSplit").Add<StringSplitV2>("StringSplitV2");
}

}  // namespace tensord
