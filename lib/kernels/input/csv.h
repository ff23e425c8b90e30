// Comma-separated values, as in RFC 4180.
#ifndef TENSORD_LIB_KERNELS_INPUT_CSV_H_
#define TENSORD_LIB_KERNELS_INPUT_CSV_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// Where fields end.
struct CsvSyntax {
  struct Field {
    enum class Defect { kNone, kStrayQuote, kUnescapedQuote, kUnclosedQuote };

    size_t size = 0;  // With its quotes. A delimiter, a line break or the end of the text follows.
    bool is_quoted = false;
    Defect defect = Defect::kNone;
  };

  // The field that `text` starts with.
  Field ScanField(std::string_view text) const;

  char delimiter = ',';
  bool has_quotes = true;
};

// Turns records into typed values. Thread-safe.
class CsvParser {
 public:
  struct Options {
    std::string delimiter;
    bool has_quotes = true;
    std::string missing_value;  // It stands for the default, as an empty field does.
    // Columns in rising order. At most one of the two lists has any.
    std::vector<int64_t> selected;
    std::vector<int64_t> excluded;
  };

  static absl::StatusOr<CsvParser> Make(Options options, size_t num_outputs);
  // Each has the output's type and one element, or none if the field is required.
  static absl::Status CheckDefaults(absl::Span<const Tensor> defaults);

  const CsvSyntax& syntax() const { return syntax_; }

  // Sets one element of each output: that of `row`, which errors then name, or else the first.
  absl::Status Parse(std::string_view record, absl::Span<const Tensor> defaults,
                     absl::Span<Tensor> outputs, std::optional<int64_t> row) const;

 private:
  explicit CsvParser(Options options);

  CsvSyntax syntax_;
  Options options_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_CSV_H_
