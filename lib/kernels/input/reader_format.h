#ifndef TENSORD_LIB_KERNELS_INPUT_READER_FORMAT_H_
#define TENSORD_LIB_KERNELS_INPUT_READER_FORMAT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/kernels/input/record_file.h"

namespace tensord {

// How a reader turns a unit of work, which is a path as a rule, into records with keys.
class ReaderFormat {
 public:
  // These are stored.
  enum class Kind { kTfRecords = 0, kLines = 1, kFixedLength = 2, kWholeFiles = 3, kIdentity = 4 };

  ReaderFormat(const Attrs& attrs, Kind kind);

  void Capture(ResourceState& state) const;
  static absl::StatusOr<ReaderFormat> Load(StateReader& state);

  const std::string& name() const { return name_; }

  // Either a unit is one record, whose key is the unit itself,
  bool reads_whole() const { return kind_ == Kind::kWholeFiles || kind_ == Kind::kIdentity; }
  absl::StatusOr<std::string> ReadWhole(std::string_view unit,
                                        const Cancellation& cancellation) const;

  // or it has any number of them, which are numbered from zero.
  OpenedRecordFile Open(std::string_view unit) const;
  bool Skips(int64_t number) const { return number < num_skipped_; }
  std::string Key(std::string_view unit, uint64_t offset, int64_t number) const;

 private:
  ReaderFormat() = default;

  std::string name_;
  Kind kind_ = Kind::kIdentity;
  Compression compression_ = Compression::kNone;
  FixedLengthLayout layout_;
  int64_t num_skipped_ = 0;  // At the start of each unit.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_READER_FORMAT_H_
