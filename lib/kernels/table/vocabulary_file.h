#ifndef TENSORD_LIB_KERNELS_TABLE_VOCABULARY_FILE_H_
#define TENSORD_LIB_KERNELS_TABLE_VOCABULARY_FILE_H_

#include <cstdint>
#include <string_view>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/kernels/table/lookup_table.h"
#include "tensord/lib/kernels/table/row_map.h"
#include "tensord/platform/status.h"

namespace tensord {

// How the lines of a text file make the entries of a table.
struct VocabularyFormat {
  // Where a key or a value comes from, if not from the column of that number.
  static constexpr int64_t kLineNumber = -1;
  static constexpr int64_t kWholeLine = -2;
  static constexpr int64_t kAllLines = -1;

  int64_t key_index = kWholeLine;
  int64_t value_index = kLineNumber;
  int64_t num_lines = kAllLines;  // The file may have more, but not fewer.
  char delimiter = '\t';
  int64_t offset = 0;  // Is added to line numbers and, as in stock, to int32 fields.
};

// Reads at least one entry. An error names the file and the line. May block.
absl::StatusOr<RowMap> ReadVocabulary(std::string_view path, const VocabularyFormat& format,
                                      const TableSpec& spec, const Cancellation& cancellation);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_TABLE_VOCABULARY_FILE_H_
