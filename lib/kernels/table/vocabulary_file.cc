#include "tensord/lib/kernels/table/vocabulary_file.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tensord/lib/io/line_reader.h"
#include "tensord/lib/kernels/strings/number_parsing.h"

namespace tensord {
namespace {

absl::Status CheckSource(std::string_view what, int64_t index, DataType dtype) {
  if (index == VocabularyFormat::kLineNumber && dtype != DataType::kInt64) {
    return InvalidArgument(what, " index for line number requires int64, but the table has ",
                           dtype);
  }
  if (dtype == DataType::kString) return absl::OkStatus();
  if (index == VocabularyFormat::kWholeLine && !TypeSet(kIndexTypes).contains(dtype)) {
    return InvalidArgument(what, " index for whole line requires strings or integers, got ", dtype);
  }
  if (TypeSet(kParsedNumberTypes).contains(dtype)) return absl::OkStatus();
  return InvalidArgument("Data type ", dtype, " not supported in a vocabulary file");
}

absl::StatusOr<std::string_view> FieldOf(std::string_view line, char delimiter, int64_t index) {
  if (index == VocabularyFormat::kWholeLine) return line;
  int64_t count = 0;
  for (const std::string_view field : absl::StrSplit(line, delimiter)) {
    if (count++ == index) return field;
  }
  return InvalidArgument("Invalid number of columns: there is no column ", index, " among the ",
                         count, " of \"", line.substr(0, 200), "\"");
}

absl::Status Parse(std::string_view line, uint64_t line_number, const VocabularyFormat& format,
                   int64_t index, Tensor& scalar) {
  if (index == VocabularyFormat::kLineNumber) {
    *scalar.mutable_data<uint64_t>() = line_number + format.offset;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string_view field, FieldOf(line, format.delimiter, index));
  if (scalar.dtype() == DataType::kString) {
    *scalar.mutable_data<std::string>() = field;
  } else if (!ParseNumber(field, scalar.dtype(), scalar.mutable_data())) {
    return InvalidArgument("Field \"", field.substr(0, 200), "\" is not a valid ", scalar.dtype());
  } else if (scalar.dtype() == DataType::kInt32) {
    *scalar.mutable_data<uint32_t>() += static_cast<uint32_t>(format.offset);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<RowMap> ReadVocabulary(std::string_view path, const VocabularyFormat& format,
                                      const TableSpec& spec, const Cancellation& cancellation) {
  RETURN_IF_ERROR(CheckSource("Key", format.key_index, spec.key_dtype));
  RETURN_IF_ERROR(CheckSource("Value", format.value_index, spec.value_dtype));
  ASSIGN_OR_RETURN(Tensor key, Tensor::Allocate(spec.key_dtype, {}));
  ASSIGN_OR_RETURN(Tensor value, Tensor::Allocate(spec.value_dtype, {}));
  ASSIGN_OR_RETURN(LineReader reader, LineReader::Open(path));

  RowMap rows(spec);
  std::string line;
  int64_t count = 0;
  const auto add_line = [&]() -> absl::Status {
    if (line.empty()) return InvalidArgument("empty line found");
    RETURN_IF_ERROR(Parse(line, count, format, format.key_index, key));
    RETURN_IF_ERROR(Parse(line, count, format, format.value_index, value));
    return rows.AssignOnce(key, value);
  };
  for (; count != format.num_lines; ++count) {
    if (count % 4096 == 0) RETURN_IF_ERROR(cancellation.status());
    ASSIGN_OR_RETURN(const bool has_line, reader.Read(line));
    if (!has_line) break;
    if (const absl::Status added = add_line(); !added.ok()) {
      return WithPrefix(absl::StrCat("Invalid content in ", path, ", line ", count + 1, ": "),
                        added);
    }
  }
  if (count < format.num_lines) {
    return InvalidArgument("Invalid vocab_size in ", path, ": expected ", format.num_lines,
                           " but got ", count);
  }
  if (count == 0) return OutOfRange("No lines were read from the vocabulary file ", path);
  return rows;
}

}  // namespace tensord
