#include "tensord/lib/framework/shape.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tensord {

int64_t Shape::num_elements() const {
  if (rank() > kMaxRank) return -1;
  int64_t product = 1;
  bool empty = false;
  for (const int64_t dim : dims_) {
    if (dim == 0) {
      empty = true;
    } else if (dim < 0 || __builtin_mul_overflow(product, dim, &product)) {
      return -1;
    }
  }
  return empty ? 0 : product;
}

int64_t Shape::Product(int begin, int end) const {
  int64_t product = 1;
  for (int axis = begin; axis < end; ++axis) product *= dims_[axis];
  return product;
}

void Shape::Append(const Shape& more) {
  dims_.insert(dims_.end(), more.dims_.begin(), more.dims_.end());
}
void Shape::Insert(int axis, int64_t dim) { dims_.insert(dims_.begin() + axis, dim); }
void Shape::Remove(int axis) { dims_.erase(dims_.begin() + axis); }

std::string Shape::ToString() const {
  const auto format = [](std::string* out, int64_t dim) {
    absl::StrAppend(out, dim == -1 ? "?" : absl::StrCat(dim));
  };
  return absl::StrCat("[", absl::StrJoin(dims_, ",", format), "]");
}

bool AreCompatible(const PartialShape& a, const PartialShape& b) {
  if (!a || !b) return true;
  if (a->rank() != b->rank()) return false;
  for (int axis = 0; axis < a->rank(); ++axis) {
    if ((*a)[axis] >= 0 && (*b)[axis] >= 0 && (*a)[axis] != (*b)[axis]) return false;
  }
  return true;
}

std::string ToString(const PartialShape& shape) { return shape ? shape->ToString() : "<unknown>"; }

}  // namespace tensord
