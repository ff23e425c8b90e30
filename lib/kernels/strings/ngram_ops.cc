#include "tensord/lib/kernels/strings/ngram_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/ragged/ragged_tensor.h"
#include "tensord/lib/kernels/strings/string_tensors.h"

namespace tensord {
namespace {

using Words = absl::Span<const std::string>;

// The n-grams of one width in one row: the windows of the row, once it is padded on both sides.
struct Windows {
  int64_t width;
  int64_t padding;
  int64_t count;
};

class StringNGrams {
 public:
  explicit StringNGrams(const Attrs& attrs)
      : separator_(attrs.String("separator")),
        left_pad_(attrs.String("left_pad")),
        right_pad_(attrs.String("right_pad")),
        widths_(attrs.Ints("ngram_widths")),
        pad_width_(attrs.Int("pad_width")),
        keeps_short_rows_(attrs.Bool("preserve_short_sequences")) {
    constexpr int64_t kMax = std::numeric_limits<int32_t>::max();
    if (std::any_of(widths_.begin(), widths_.end(), [](int64_t n) { return n < 1 || n > kMax; })) {
      attrs.Reject(InvalidArgument("ngram_widths must contain positive values that fit an int32"));
    }
    if (pad_width_ > kMax) attrs.Reject(InvalidArgument("pad_width must fit an int32"));
  }

  absl::Status operator()(Context& context, const Tensor& data, const Tensor& data_splits) const {
    if (data_splits.num_elements() > 0) {
      RETURN_IF_ERROR(
          WithPrefix("Invalid split value: ", CheckRowSplits(data_splits, data.num_elements())));
    }
    // Stock makes no n-grams of padding alone if all rows are empty.
    const int64_t rows = data.num_elements() == 0 ? 0 : data_splits.num_elements() - 1;
    if (keeps_short_rows_ && widths_.empty() && pad_width_ < 0 && rows > 0) {
      return InvalidArgument("Pad width should be >= 0 to preserve short sequences without any ",
                             "ngram_widths, got ", pad_width_);
    }
    const Integers splits(data_splits);
    const auto words_of = [&](int64_t row) {
      return data.span<std::string>().subspan(splits[row], splits[row + 1] - splits[row]);
    };

    std::vector<int64_t> ngram_splits(splits.size());
    int64_t total = 0;
    double bytes = 0;
    for (int64_t row = 0; row < rows; ++row) {
      for (const Windows& windows : WindowsOf(words_of(row))) {
        RETURN_IF_ERROR(CheckTextFits(bytes += MostBytes(words_of(row), windows)));
        total += windows.count;
      }
      ngram_splits[row + 1] = total;
    }
    ASSIGN_OR_RETURN(Tensor new_splits,
                     MakeIntegers(data_splits.dtype(), data_splits.shape(), ngram_splits));
    ASSIGN_OR_RETURN(Tensor ngrams, context.Allocate(DataType::kString, {total}));
    auto* ngram = ngrams.mutable_data<std::string>();
    for (int64_t row = 0; row < rows; ++row) {
      for (const Windows& windows : WindowsOf(words_of(row))) {
        for (int64_t i = 0; i < windows.count; ++i) {
          Join(words_of(row), i - windows.padding, windows.width, *ngram++);
        }
      }
    }
    context.set_output(0, std::move(ngrams));
    context.set_output(1, std::move(new_splits));
    return absl::OkStatus();
  }

 private:
  absl::InlinedVector<Windows, 4> WindowsOf(Words words) const {
    const auto length = static_cast<int64_t>(words.size());
    absl::InlinedVector<Windows, 4> all;
    for (const int64_t width : widths_) {
      const int64_t padding = pad_width_ < 0 ? width - 1 : std::min(pad_width_, width - 1);
      const int64_t count = length + 2 * padding - width + 1;
      if (count > 0) all.push_back({width, padding, count});
    }
    if (keeps_short_rows_ && all.empty() && length > 0) {
      all.push_back({length + 2 * pad_width_, pad_width_, 1});
    }
    return all;
  }

  // Each place in an n-gram counts as a byte at least, which bounds the time too.
  double MostBytes(Words words, const Windows& windows) const {
    double padded = static_cast<double>(windows.padding) *
                    static_cast<double>(left_pad_.size() + right_pad_.size());
    for (const std::string& word : words) padded += static_cast<double>(word.size());
    const auto count = static_cast<double>(windows.count);
    const auto width = static_cast<double>(windows.width);
    const auto gap = static_cast<double>(std::max<size_t>(separator_.size(), 1));
    return padded * std::min(count, width) + count * (width * gap + sizeof(std::string));
  }

  // Places before and after the words hold padding.
  void Join(Words words, int64_t first, int64_t width, std::string& ngram) const {
    for (int64_t at = first; at < first + width; ++at) {
      if (at > first) ngram += separator_;
      if (at < 0) {
        ngram += left_pad_;
      } else {
        ngram += static_cast<size_t>(at) < words.size() ? words[at] : right_pad_;
      }
    }
  }

  std::string separator_;
  std::string left_pad_;
  std::string right_pad_;
  std::vector<int64_t> widths_;
  int64_t pad_width_;  // Negative for as much as a window can hold.
  bool keeps_short_rows_;
};

}  // namespace

void RegisterNGramOps(OpRegistry& ops) { ops.Add<StringNGrams>("StringNGrams"); }

}  // namespace tensord
