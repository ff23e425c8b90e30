// One part of a table as a checkpoint has it. docs/growing_tables.md gives the format.
#ifndef TENSORD_LIB_KERNELS_GROWING_PART_CODING_H_
#define TENSORD_LIB_KERNELS_GROWING_PART_CODING_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/kernels/growing/table_contents.h"
#include "tensord/platform/status.h"

namespace tensord {

struct PartHeader {
  static constexpr int64_t kBytes = 28;

  // `start` has the first bytes of a part that has `part_bytes` in all.
  static absl::StatusOr<PartHeader> Parse(std::string_view start, int64_t part_bytes);
  std::string Encode() const;

  int64_t RecordBytes(int kind) const;
  int64_t part_bytes() const;

  RowLayout layout;
  std::array<int64_t, kNumRecordKinds> counts = {};
};

// A part as it was when this was made, to be read once while the table goes on. For one thread at
// a time.
class PartReader {
 public:
  // With `only_values`, it leaves out the optimizer's state and the keys that have no row.
  PartReader(std::shared_ptr<TableContents> contents, int part, bool only_values);
  PartReader(const PartReader&) = delete;
  PartReader& operator=(const PartReader&) = delete;
  ~PartReader();

  const PartHeader& header() const { return header_; }
  int64_t part_bytes() const { return header_.part_bytes(); }
  // The next bytes of the encoded part, which must have that many.
  void Read(absl::Span<char> bytes);

  // Instead of `Read`: the whole records of one kind, until `visit` fails.
  absl::Status ForEach(RecordKind kind, absl::FunctionRef<absl::Status(const char* record)> visit);

 private:
  // False at the end.
  bool Refill(RecordKind kind);

  const std::shared_ptr<TableContents> contents_;
  const int part_;
  std::array<std::optional<RecordMap::Snapshot>, kNumRecordKinds> snapshots_;
  PartHeader header_;
  std::string buffer_;
  size_t position_ = 0;
};

// Adds an encoded part, given piece by piece, to contents that no one else has yet.
class PartLoader {
 public:
  // The rows' values must be like the table's. Their state is dropped if the table has none, and
  // is new if the part has none.
  static absl::Status CheckFits(const RowLayout& saved, const RowLayout& table);

  PartLoader(const PartHeader& header, float initial_accumulator, TableContents& contents);

  // The header comes first here too.
  absl::Status Append(std::string_view bytes);

 private:
  absl::Status Add(const char* records, int64_t count);

  const PartHeader header_;
  TableContents& contents_;
  std::string new_row_;  // For a row that needs new state.
  int64_t bytes_to_skip_ = PartHeader::kBytes;
  int kind_ = 0;
  int64_t num_added_ = 0;  // Of this kind.
  std::string torn_record_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_PART_CODING_H_
