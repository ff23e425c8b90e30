#include "tensord/lib/kernels/strings/format_ops.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "tensord/lib/kernels/array/tensor_text.h"
#include "tensord/lib/kernels/strings/number_parsing.h"
#include "tensord/lib/kernels/strings/string_tensors.h"

namespace tensord {
namespace {

constexpr auto kPrintableTypes = kPlainTypes | Types<std::string>();

struct AsString {
  // Keeps one string from holding gigabytes of spaces.
  static constexpr int64_t kMaxWidth = 1 << 16;

  explicit AsString(const Attrs& attrs) {
    const DataType dtype = attrs.Type("T");
    const int64_t width = attrs.Int("width");
    const int64_t precision = attrs.Int("precision");
    const bool scientific = attrs.Bool("scientific");
    const bool shortest = attrs.Bool("shortest");
    const std::string fill = attrs.String("fill");
    const bool is_integer = TypeSet(kIntegerTypes | Types<bool>()).contains(dtype);
    if (is_integer && (scientific || shortest || precision >= 0)) {
      attrs.Reject(
          InvalidArgument(scientific || shortest ? "scientific and shortest format" : "precision",
                          " not supported for datatype ", dtype));
    }
    if (scientific && shortest) {
      attrs.Reject(InvalidArgument("Cannot select both scientific and shortest notation"));
    }
    if (fill.size() > 1) {
      attrs.Reject(InvalidArgument("Fill string must be one or fewer characters: \"", fill, "\""));
    }
    if (fill.find_first_not_of(" +-0#") != std::string::npos) {
      attrs.Reject(InvalidArgument("Fill argument not supported: \"", fill, "\""));
    }
    if (std::max(width, precision) > kMaxWidth) {
      attrs.Reject(InvalidArgument("The width and precision may be at most ", kMaxWidth));
    }
    padding = static_cast<double>(std::max({width, precision, int64_t{0}}));
    format = absl::StrCat("%", fill);
    if (width > 0) absl::StrAppend(&format, width);
    if (precision >= 0) absl::StrAppend(&format, ".", precision);
    if (dtype == DataType::kString) {
      format = width > 0 ? format + "s" : "%s";
    } else if (is_integer) {
      format += 'd';
    } else {
      format += shortest ? 'g' : (scientific ? 'e' : 'f');
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    RETURN_IF_ERROR(CheckTextFits(padding * static_cast<double>(input.num_elements())));
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataType::kString, input.shape()));
    RETURN_IF_ERROR(VisitType(kPrintableTypes, input.dtype(), [&](auto tag) {
      auto* text = result.mutable_data<std::string>();
      for (const auto& value : input.span<TypeOf<decltype(tag)>>()) *text++ = Text(value);
    }));
    return result;
  }

  template <typename T>
  std::string Text(const T& value) const {
    if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_same_v<T, std::string>) {
      return Formatted(absl::FormatArg(value));
    } else if constexpr (std::is_integral_v<T>) {
      // Ids become strings by the million, and parsing the format would take most of the time.
      return format == "%d" ? absl::StrCat(+value) : Formatted(absl::FormatArg(+value));
    } else if constexpr (std::is_convertible_v<T, double>) {
      return Formatted(absl::FormatArg(static_cast<double>(value)));
    } else {
      return absl::StrCat("(", Text(value.real()), ",", Text(value.imag()), ")");
    }
  }

  std::string Formatted(const absl::FormatArg& value) const {
    std::string text;
    return absl::FormatUntyped(&text, absl::UntypedFormatSpec(format), {value}) ? text : "";
  }

  std::string format;
  double padding;  // What the format may add to each string.
};

struct StringToNumber {
  explicit StringToNumber(const Attrs& attrs) : dtype(attrs.Type("out_type")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(dtype, input.shape()));
    const int size = DataTypeSize(dtype);
    char* number = result.mutable_data();
    for (const std::string& text : input.span<std::string>()) {
      if (!ParseNumber(text, dtype, number)) {
        return InvalidArgument("StringToNumberOp could not correctly convert string: ", text);
      }
      number += size;
    }
    return result;
  }

  DataType dtype;
};

struct StringFormat {
  explicit StringFormat(const Attrs& attrs)
      : pieces(absl::StrSplit(attrs.String("template"), attrs.String("placeholder"))),
        summarize(attrs.Int("summarize")) {
    if (const size_t inputs = attrs.TypeList("T").size(); pieces.size() != inputs + 1) {
      attrs.Reject(InvalidArgument("The template has ", pieces.size() - 1, " placeholders for ",
                                   inputs, " inputs"));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context) const {
    std::string text = pieces[0];
    for (int i = 0; i < context.num_inputs(); ++i) {
      absl::StrAppend(&text, SummarizeEdges(context.input(i), summarize), pieces[i + 1]);
    }
    return Tensor::Scalar(std::move(text));
  }

  std::vector<std::string> pieces;
  int64_t summarize;
};

}  // namespace

void RegisterFormatOps(OpRegistry& ops) {
  ops.Add<AsString>("AsString", kPrintableTypes).Add<StringFormat>("StringFormat");
  ops.Add<StringToNumber>("StringToNumber");
}

}  // namespace tensord
