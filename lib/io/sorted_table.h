// Files that map keys to values, in LevelDB's table format. Every block has a checksum.
#ifndef TENSORD_LIB_IO_SORTED_TABLE_H_
#define TENSORD_LIB_IO_SORTED_TABLE_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "tensord/platform/status.h"

namespace tensord {

// Takes the bytes of a file in order.
using AppendBytes = absl::FunctionRef<absl::Status(std::string_view bytes)>;
// Takes the entries of a table, whose keys must rise.
using AddEntry = absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)>;

// Writes the entries that `fill` adds, and holds few of them at a time.
absl::Status WriteSortedTable(absl::FunctionRef<absl::Status(AddEntry add)> fill,
                              AppendBytes append);

// The bytes of a file that holds `entries`.
std::string EncodeSortedTable(const std::map<std::string, std::string>& entries);

// Reads only the blocks that it needs. Damage gives DATA_LOSS. For one thread at a time.
class SortedTable {
 public:
  static absl::StatusOr<std::unique_ptr<SortedTable>> Open(std::string_view path);
  virtual ~SortedTable() = default;

  // NOT_FOUND if the table lacks the key.
  virtual absl::StatusOr<std::string> Find(std::string_view key) = 0;
  // Visits the entries in the order of their keys, until an error.
  virtual absl::Status ForEach(
      absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)> visit) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_IO_SORTED_TABLE_H_
