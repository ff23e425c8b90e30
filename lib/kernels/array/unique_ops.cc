#include "tensord/lib/kernels/array/unique_ops.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/hash/hash.h"
#include "tensord/lib/kernels/array/concat.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/id_numbering.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"

namespace tensord {
namespace {

constexpr auto kComparableTypes = kRealTypes | Types<bool, std::string>();

// Rows in groups of equal ones, which are numbered in order of appearance. Both are int32 vectors.
struct Groups {
  Tensor group_of_row;
  Tensor first_row;
};

// Rows of any type and length. As for `==`, the two zeros are equal and a NaN equals nothing.
class RowKeys {
 public:
  RowKeys(const Tensor& rows, int64_t length) : rows_(rows), length_(length) {
    const absl::Status special = VisitType(kFloatTypes | Types<std::string>(), rows.dtype(),
                                           [&](auto tag) { CompareAs<TypeOf<decltype(tag)>>(); });
    if (!special.ok()) {
      length_ *= DataTypeSize(rows.dtype());
      CompareAs<char>();
    }
  }

  size_t Hash(int64_t row) const { return hash_(rows_, row * length_, length_); }
  bool Equal(int64_t a, int64_t b) const {
    return equal_(rows_, a * length_, b * length_, length_);
  }

 private:
  template <typename T>
  void CompareAs() {
    using Hashed = std::conditional_t<std::is_same_v<T, std::string>, std::string_view, double>;
    hash_ = [](const Tensor& rows, int64_t first, int64_t length) {
      size_t hash = 0;
      for (const T& element : absl::MakeSpan(rows.data<T>() + first, length)) {
        hash = absl::HashOf(hash, static_cast<Hashed>(element));
      }
      return hash;
    };
    equal_ = [](const Tensor& rows, int64_t a, int64_t b, int64_t length) {
      return std::equal(rows.data<T>() + a, rows.data<T>() + a + length, rows.data<T>() + b);
    };
  }

  const Tensor& rows_;
  int64_t length_;
  size_t (*hash_)(const Tensor&, int64_t, int64_t) = nullptr;
  bool (*equal_)(const Tensor&, int64_t, int64_t, int64_t) = nullptr;
};

// Returns the number of groups. `slots` is a zeroed hash table, with room to spare, of one more
// than the number of a group's first row. It never grows and holds no keys, so it stays in cache.
int32_t AssignGroups(const RowKeys& keys, absl::Span<uint32_t> slots, Groups& groups) {
  const absl::Span<int32_t> group_of_row = groups.group_of_row.mutable_span<int32_t>();
  auto* first_row = groups.first_row.mutable_data<int32_t>();
  const size_t mask = slots.size() - 1;
  int32_t count = 0;
  for (int32_t row = 0; row < group_of_row.size(); ++row) {
    // A new row stands in for an empty slot, so that nothing branches on whether it is new.
    int32_t first = row;
    if (keys.Equal(row, row)) {  // NaNs stay out of the table, where they would all collide.
      size_t slot = keys.Hash(row) - 1;
      do {
        slot = (slot + 1) & mask;
        first = static_cast<int32_t>(std::min<uint32_t>(slots[slot] - 1, row));
      } while (!keys.Equal(first, row));
      slots[slot] = first + 1;
    }
    first_row[count] = row;
    group_of_row[row] = count;
    group_of_row[row] = group_of_row[first];
    count += first == row ? 1 : 0;
  }
  return count;
}

// Groups the slices along the first axis.
absl::StatusOr<Groups> GroupRows(const Tensor& rows) {
  const int64_t count = rows.dim(0);
  ASSIGN_OR_RETURN(Tensor slots, MakeSlots(count));
  Groups groups;
  ASSIGN_OR_RETURN(groups.group_of_row, Tensor::Allocate(DataType::kInt32, {count}));
  ASSIGN_OR_RETURN(groups.first_row, Tensor::Allocate(DataType::kInt32, {count}));
  const RowKeys keys(rows, rows.shape().Product(1, rows.rank()));
  const int32_t num_groups = AssignGroups(keys, slots.mutable_span<uint32_t>(), groups);
  groups.first_row = groups.first_row.Rows(0, num_groups);
  return groups;
}

absl::StatusOr<Numbering> NumberSlices(Context& context, const Tensor& input, int axis) {
  if (input.rank() == 1 &&
      (input.dtype() == DataType::kInt32 || input.dtype() == DataType::kInt64)) {
    return NumberIds(input);
  }
  Tensor rows = input;
  if (axis > 0) {
    const Shape& shape = input.shape();
    Layout layout({shape.Product(0, axis), shape[axis], shape.Product(axis + 1, shape.rank())});
    ASSIGN_OR_RETURN(rows, Extract(context, input, layout.Permute({1, 0, 2})));
  }
  ASSIGN_OR_RETURN(Groups groups, GroupRows(rows));
  ASSIGN_OR_RETURN(Tensor distinct, Gather(context, input, groups.first_row, axis, 0));
  return Numbering{std::move(distinct), std::move(groups.group_of_row)};
}

// Sets an output of type `dtype` from an int32 vector.
absl::Status SetIndexOutput(Context& context, int index, DataType dtype, Tensor values) {
  if (dtype == DataType::kInt64) {
    ASSIGN_OR_RETURN(Tensor wide, context.Allocate(dtype, values.shape()));
    std::copy_n(values.data<int32_t>(), values.num_elements(), wide.mutable_data<int64_t>());
    values = std::move(wide);
  }
  context.set_output(index, std::move(values));
  return absl::OkStatus();
}

// The V2 forms have an axis input, and those with counts a third output.
struct Unique {
  explicit Unique(const Attrs& attrs) : index_type(attrs.Type("out_idx")) {}

  absl::Status operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const int axis, FindAxis(context, input));
    ASSIGN_OR_RETURN(Numbering numbering, NumberSlices(context, input, axis));
    if (context.num_outputs() > 2) {
      ASSIGN_OR_RETURN(Tensor counts,
                       Tensor::Zeros(DataType::kInt32, {numbering.distinct.dim(axis)}));
      for (const int32_t number : numbering.numbers.span<int32_t>()) {
        ++counts.mutable_data<int32_t>()[number];
      }
      RETURN_IF_ERROR(SetIndexOutput(context, 2, index_type, std::move(counts)));
    }
    context.set_output(0, std::move(numbering.distinct));
    return SetIndexOutput(context, 1, index_type, std::move(numbering.numbers));
  }

  static absl::StatusOr<int> FindAxis(const Context& context, const Tensor& input) {
    if (context.num_inputs() > 1) {
      const Tensor& axis = context.input(1);
      RETURN_IF_ERROR(CheckVector(axis, "axis"));
      if (axis.num_elements() > 0) return ReadAxis(axis, input.rank());
    }
    if (input.rank() != 1)
      return InvalidArgument("unique expects a 1D vector, got ", input.shape());
    return 0;
  }

  DataType index_type;
};

// With y placed before x, an element of x is in y if its group starts there.
struct ListDiff {
  explicit ListDiff(const Attrs& attrs) : index_type(attrs.Type("out_idx")) {}

  absl::Status operator()(Context& context, const Tensor& x, const Tensor& y) const {
    RETURN_IF_ERROR(CheckVector(x, "x"));
    RETURN_IF_ERROR(CheckVector(y, "y"));
    ASSIGN_OR_RETURN(const Tensor both, Concatenate(context, {y, x}, 0));
    ASSIGN_OR_RETURN(const Groups groups, GroupRows(both));
    ASSIGN_OR_RETURN(Tensor kept, context.Allocate(DataType::kInt32, x.shape()));
    int64_t count = 0;
    for (int32_t i = 0; i < x.dim(0); ++i) {
      const int32_t group = groups.group_of_row.data<int32_t>()[y.dim(0) + i];
      if (groups.first_row.data<int32_t>()[group] < y.dim(0)) continue;
      kept.mutable_data<int32_t>()[count++] = i;
    }
    kept = kept.Rows(0, count);
    ASSIGN_OR_RETURN(Tensor difference, Gather(context, x, kept, 0, 0));
    context.set_output(0, std::move(difference));
    return SetIndexOutput(context, 1, index_type, std::move(kept));
  }

  DataType index_type;
};

}  // namespace

void RegisterUniqueOps(OpRegistry& ops) {
  for (const char* op : {"Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2"}) {
    ops.Add<Unique>(op, kComparableTypes);
  }
  ops.Add<ListDiff>("ListDiff", kComparableTypes);
}

}  // namespace tensord
