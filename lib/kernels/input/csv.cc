#include "tensord/lib/kernels/input/csv.h"

#include <algorithm>
#include <functional>
#include <type_traits>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"

namespace tensord {
namespace {

using Defect = CsvSyntax::Field::Defect;

constexpr char kQuote = '"';
constexpr Types<float, double, int32_t, int64_t, std::string> kFieldTypes;

bool IsLineBreak(char c) { return c == '\n' || c == '\r'; }

bool Convert(std::string_view text, float& value) { return absl::SimpleAtof(text, &value); }
bool Convert(std::string_view text, double& value) { return absl::SimpleAtod(text, &value); }
bool Convert(std::string_view text, int32_t& value) { return absl::SimpleAtoi(text, &value); }
bool Convert(std::string_view text, int64_t& value) { return absl::SimpleAtoi(text, &value); }
bool Convert(std::string_view text, std::string& value) {
  value.assign(text);
  return true;
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kShownBytes = 80;
  return absl::Utf8SafeCEscape(text.substr(0, kShownBytes)) +
         (text.size() > kShownBytes ? "..." : "");
}

std::string InRecord(std::optional<int64_t> row) {
  return row ? absl::StrCat(" in record ", *row) : " in record";
}

// Clients match these words, which differ a little between the op and the dataset.
absl::Status SyntaxError(const CsvSyntax::Field& field, std::string_view record,
                         std::optional<int64_t> row) {
  std::string_view problem = "Quote inside a string has to be escaped by another quote";
  if (!field.is_quoted) {
    problem = row ? "Unquoted fields cannot have quotes/CRLFs inside"
                  : "Unquoted fields cannot have quotes inside";
  } else if (field.defect == Defect::kUnclosedQuote) {
    problem = row ? "Quoted field has to end with quote followed by delim or end"
                  : "Reached end of file without closing quoted field";
  }
  return InvalidArgument(problem, InRecord(row), ": ", Excerpt(record));
}

absl::Status CheckColumns(absl::Span<const int64_t> columns, std::string_view name) {
  if (std::adjacent_find(columns.begin(), columns.end(), std::greater_equal<>()) != columns.end()) {
    return InvalidArgument(name, " should be strictly increasing indices");
  }
  if (!columns.empty() && columns.front() < 0) {
    return InvalidArgument(name, " should be non-negative indices");
  }
  return absl::OkStatus();
}

// An empty `text` stands for the default.
absl::Status Store(std::string_view text, size_t field, const Tensor& fallback, Tensor& output,
                   std::optional<int64_t> row) {
  return VisitType(kFieldTypes, output.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    T& value = output.mutable_data<T>()[row.value_or(0)];
    if (text.empty()) {
      if (fallback.num_elements() == 0) {
        return InvalidArgument("Field ", field, " is required but missing", InRecord(row), "!");
      }
      value = fallback.scalar<T>();
    } else if (!Convert(text, value)) {
      return InvalidArgument("Field ", field, InRecord(row), " is not a valid ", output.dtype(),
                             ": ", Excerpt(text));
    }
    return absl::OkStatus();
  });
}

}  // namespace

CsvSyntax::Field CsvSyntax::ScanField(std::string_view text) const {
  const auto ends_field = [&](size_t at) {
    return at == text.size() || text[at] == delimiter || IsLineBreak(text[at]);
  };
  Field field;
  field.is_quoted = has_quotes && !text.empty() && text.front() == kQuote;
  if (!field.is_quoted) {
    for (; !ends_field(field.size); ++field.size) {
      if (text[field.size] == kQuote && has_quotes) field.defect = Defect::kStrayQuote;
    }
    return field;
  }
  for (size_t at = text.find(kQuote, 1); at != text.npos; at = text.find(kQuote, at + 2)) {
    if (ends_field(at + 1)) {
      field.size = at + 1;
      return field;
    }
    if (text[at + 1] != kQuote) field.defect = Defect::kUnescapedQuote;
  }
  field.size = text.size();
  if (field.defect == Defect::kNone) field.defect = Defect::kUnclosedQuote;
  return field;
}

CsvParser::CsvParser(Options options)
    : syntax_{options.delimiter.front(), options.has_quotes}, options_(std::move(options)) {}

absl::StatusOr<CsvParser> CsvParser::Make(Options options, size_t num_outputs) {
  if (options.delimiter.size() != 1) return InvalidArgument("field_delim should be only 1 char");
  if (!options.selected.empty() && options.selected.size() != num_outputs) {
    return InvalidArgument("select_cols should match output size");
  }
  if (!options.selected.empty() && !options.excluded.empty()) {
    return InvalidArgument("Either select_cols or exclude_cols should be empty");
  }
  RETURN_IF_ERROR(CheckColumns(options.selected, "select_cols"));
  RETURN_IF_ERROR(CheckColumns(options.excluded, "exclude_cols"));
  return CsvParser(std::move(options));
}

absl::Status CsvParser::CheckDefaults(absl::Span<const Tensor> defaults) {
  for (size_t i = 0; i < defaults.size(); ++i) {
    if (defaults[i].rank() > 1)
      return InvalidArgument("Each record default should be at most rank 1");
    if (defaults[i].num_elements() > 1) {
      return InvalidArgument("There should only be 1 default per field but field ", i, " has ",
                             defaults[i].num_elements());
    }
  }
  return absl::OkStatus();
}

absl::Status CsvParser::Parse(std::string_view record, absl::Span<const Tensor> defaults,
                              absl::Span<Tensor> outputs, std::optional<int64_t> row) const {
  const bool selects = !options_.selected.empty();
  auto excluded = options_.excluded.begin();
  size_t found = 0;
  std::string unescaped;
  absl::Status stored;  // A wrong number of fields is the likelier cause, so it is reported first.
  std::string_view rest = record;
  for (int64_t column = 0; !(selects && found == outputs.size()); ++column) {
    while (!rest.empty() && IsLineBreak(rest.front())) rest.remove_prefix(1);
    const CsvSyntax::Field field = syntax_.ScanField(rest);
    const bool is_last = field.size == rest.size();
    if (field.defect != Defect::kNone || (!is_last && rest[field.size] != syntax_.delimiter)) {
      return SyntaxError(field, record, row);
    }
    if (excluded != options_.excluded.end() && *excluded == column) {
      ++excluded;
    } else if (!selects || options_.selected[found] == column) {
      std::string_view text =
          field.is_quoted ? rest.substr(1, field.size - 2) : rest.substr(0, field.size);
      if (field.is_quoted && text.find(kQuote) != text.npos) {
        text = unescaped = absl::StrReplaceAll(text, {{R"("")", R"(")"}});
      }
      if (text == options_.missing_value) text = {};
      if (found < outputs.size())
        stored.Update(Store(text, found, defaults[found], outputs[found], row));
      ++found;
    }
    if (is_last) break;
    rest.remove_prefix(field.size + 1);
  }
  if (found == outputs.size()) return stored;
  return InvalidArgument("Expect ", outputs.size(), " fields but have ",
                         !row && found > outputs.size() ? "more" : absl::StrCat(found),
                         InRecord(row), record.empty() ? ", which is a blank line" : ": ",
                         Excerpt(record));
}

}  // namespace tensord
