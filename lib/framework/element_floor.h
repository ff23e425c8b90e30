#ifndef TENSORD_LIB_FRAMEWORK_ELEMENT_FLOOR_H_
#define TENSORD_LIB_FRAMEWORK_ELEMENT_FLOOR_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "tensord/lib/framework/row_offsets.h"
#include "tensord/lib/framework/types.h"

namespace tensord {

// A number that no element of a float or double variable is below. It answers a question about all
// of a table, such as whether a divisor is zero anywhere, without a pass over it. Only a table that
// has no negative number, negative zero or NaN has one. Thread-safe.
class ElementFloor {
 public:
  // The least of `count` elements, if they have a floor.
  static std::optional<double> Of(DataType dtype, const char* elements, int64_t count);

  // Empty until it has been set, and when a write has left it in doubt.
  std::optional<double> Get() const;

  // For a caller that keeps all writers out. Empty forgets it.
  void Set(std::optional<double> floor);

  // Takes in the slices of `width` elements that have just been written to `table`.
  void NoteWritten(DataType dtype, const char* table, absl::Span<const RowOffsets> slices,
                   int64_t width);

 private:
  static constexpr double kUnknown = -1;

  std::atomic<double> floor_ = kUnknown;  // The variable's lock orders it, so relaxed.
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_ELEMENT_FLOOR_H_
