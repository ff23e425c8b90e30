#ifndef TENSORD_LIB_KERNELS_GROWING_ROW_LAYOUT_H_
#define TENSORD_LIB_KERNELS_GROWING_ROW_LAYOUT_H_

#include <cstdint>
#include <string>

#include "tensord/platform/status.h"

namespace tensord {

// Whose state a row has. Checkpoints hold these numbers.
enum class StateKind : int32_t { kNone = 0, kAdagrad = 1, kFtrl = 2, kAdam = 3 };

// A row's payload: its values, padded to 32-bit words, and then `dim` floats for each slot of the
// optimizer.
struct RowLayout {
  // INVALID_ARGUMENT for numbers that stand for none.
  static absl::StatusOr<RowLayout> From(int64_t dim, int64_t is_bfloat16, int64_t state);

  int num_slots() const {
    return state == StateKind::kNone ? 0 : state == StateKind::kAdagrad ? 1 : 2;
  }
  int64_t value_bytes() const { return is_bfloat16 ? (dim + 1) / 2 * 4 : dim * 4; }
  int64_t payload_bytes() const { return value_bytes() + num_slots() * dim * 4; }

  bool HasValuesLike(const RowLayout& other) const {
    return dim == other.dim && is_bfloat16 == other.is_bfloat16;
  }
  bool operator==(const RowLayout& other) const {
    return HasValuesLike(other) && state == other.state;
  }
  // "rows of 16 float32 values with Adagrad's state".
  std::string ToString() const;

  int64_t dim = 1;
  bool is_bfloat16 = false;
  StateKind state = StateKind::kNone;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_ROW_LAYOUT_H_
