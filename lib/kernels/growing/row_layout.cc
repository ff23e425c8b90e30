#include "tensord/lib/kernels/growing/row_layout.h"

#include <iterator>

namespace tensord {
namespace {

constexpr int64_t kMaxDim = 1 << 16;
constexpr const char* kStateNames[] = {"no", "Adagrad's", "FTRL's", "Adam's"};

}  // namespace

absl::StatusOr<RowLayout> RowLayout::From(int64_t dim, int64_t is_bfloat16, int64_t state) {
  if (dim < 1 || dim > kMaxDim) {
    return InvalidArgument("the width must be from 1 to ", kMaxDim, ", not ", dim);
  }
  if (is_bfloat16 != 0 && is_bfloat16 != 1) return InvalidArgument("unknown dtype ", is_bfloat16);
  if (state < 0 || state >= std::size(kStateNames)) {
    return InvalidArgument("unknown optimizer ", state);
  }
  return RowLayout{dim, is_bfloat16 == 1, static_cast<StateKind>(state)};
}

std::string RowLayout::ToString() const {
  return absl::StrCat("rows of ", dim, is_bfloat16 ? " bfloat16" : " float32", " values with ",
                      kStateNames[static_cast<int>(state)], " state");
}

}  // namespace tensord
