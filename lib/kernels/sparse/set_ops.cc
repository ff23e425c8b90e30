#include "tensord/lib/kernels/sparse/set_ops.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/row_caster.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

// An array of sets. Its values are listed in the order of the sets that they belong to.
struct SetArray {
  // The place of value i's set in the flattened array.
  int64_t SetOf(int64_t i) const {
    if (!indices.has_value()) return i / values.shape().dims().back();
    return FlattenIndex(indices.data<int64_t>() + i * indices.dim(1), shape.dims());
  }

  Shape shape;  // Of the array, so without the axis along which the values of a set lie.
  Tensor values;
  Tensor indices;  // Only if it is sparse.
};

absl::StatusOr<Shape> ShapeOfArray(const Shape& shape) {
  if (shape.rank() >= 2) return shape.Sub(0, shape.rank() - 1);
  return InvalidArgument("Invalid rank ", shape.rank(), ": sets need a shape of rank >= 2");
}

absl::StatusOr<SetArray> ReadDenseSets(Context& context, int input) {
  const Tensor& dense = context.input(input);
  ASSIGN_OR_RETURN(Shape shape, ShapeOfArray(dense.shape()));
  return SetArray{std::move(shape), dense, Tensor()};
}

absl::StatusOr<SetArray> ReadSparseSets(Context& context, int first_input, bool validate) {
  ASSIGN_OR_RETURN(const SparseTensor sparse, SparseTensor::FromInputs(context, first_input));
  ASSIGN_OR_RETURN(Shape shape, ShapeOfArray(sparse.shape()));
  RETURN_IF_ERROR(sparse.CheckDenseSize());
  RETURN_IF_ERROR(validate ? sparse.CheckCanonical() : sparse.CheckBounds());
  ASSIGN_OR_RETURN(const SparseTensor sorted, validate ? sparse : sparse.Sorted(context));
  return SetArray{std::move(shape), sorted.values(), sorted.indices()};
}

// Reads an array one set at a time. T is std::string_view, or int64_t for any type of integer.
template <typename T>
class SetReader {
 public:
  explicit SetReader(const SetArray& sets) : sets_(sets) { MoveTo(0); }

  bool done() const { return next_set_ == kNoSet; }
  // The first set that has values and has not been read.
  int64_t next_set() const { return next_set_; }

  // The distinct values of a set that is not beyond the next, sorted. Valid until the next call.
  const std::vector<T>& Read(int64_t set) {
    constexpr size_t kMinPiece = 4096;
    members_.clear();
    while (next_set_ == set) {
      // Repeats are dropped along the way, so a long row of small integers takes little memory.
      const size_t limit = 2 * members_.size() + kMinPiece;
      for (; next_set_ == set && members_.size() < limit; MoveTo(next_ + 1)) {
        if constexpr (std::is_integral_v<T>) {
          members_.push_back(Integers(sets_.values)[next_]);
        } else {
          members_.push_back(sets_.values.data<std::string>()[next_]);
        }
      }
      std::sort(members_.begin(), members_.end());
      members_.erase(std::unique(members_.begin(), members_.end()), members_.end());
    }
    return members_;
  }

 private:
  static constexpr int64_t kNoSet = std::numeric_limits<int64_t>::max();

  void MoveTo(int64_t value) {
    next_ = value;
    next_set_ = value < sets_.values.num_elements() ? sets_.SetOf(value) : kNoSet;
  }

  const SetArray& sets_;
  int64_t next_;
  int64_t next_set_;
  std::vector<T> members_;
};

// The place of a set in the flattened array, and a value in that set.
template <typename T>
using Member = std::pair<int64_t, T>;

// The values of each set lie at the start of the last axis, which is as long as the largest set.
template <typename T>
absl::StatusOr<SparseTensor> ListMembers(const std::vector<Member<T>>& members, DataType dtype,
                                         Shape shape) {
  const auto size = static_cast<int64_t>(members.size());
  const int last = shape.rank();
  ASSIGN_OR_RETURN(Tensor indices, Tensor::Allocate(DataType::kInt64, {size, last + 1}));
  ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(dtype, {size}));
  const RowCaster narrow(DataType::kInt64, std::is_integral_v<T> ? dtype : DataType::kInt64);
  int64_t largest = 0;
  for (int64_t i = 0, place = 0; i < size; ++i, ++place) {
    if (i > 0 && members[i].first != members[i - 1].first) place = 0;
    int64_t* const index = indices.mutable_data<int64_t>() + i * (last + 1);
    UnflattenIndex(members[i].first, shape.dims(), index);
    index[last] = place;
    if constexpr (std::is_integral_v<T>) {
      narrow(&members[i].second, 1, values.mutable_data() + i * DataTypeSize(dtype));
    } else {
      values.mutable_data<std::string>()[i] = members[i].second;
    }
    largest = std::max(largest, place + 1);
  }
  shape.Append(largest);
  return SparseTensor::Make(indices, std::move(values), std::move(shape));
}

class SetOperation {
 public:
  explicit SetOperation(const Attrs& attrs)
      : dtype_(attrs.Type("T")),
        a_is_sparse_(absl::StartsWith(attrs.op(), "Sparse")),
        b_is_sparse_(absl::StrContains(attrs.op(), "ToSparse")),
        validate_(attrs.Bool("validate_indices")) {
    const std::string name = absl::AsciiStrToLower(attrs.String("set_operation"));
    if (name == "a-b") {
      kind_ = Kind::kAMinusB;
    } else if (name == "b-a") {
      kind_ = Kind::kBMinusA;
    } else if (name == "intersection") {
      kind_ = Kind::kIntersection;
    } else if (name != "union") {
      attrs.Reject(InvalidArgument("Invalid set_operation ", name));
    }
  }

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const SetArray a, Read(context, 0, a_is_sparse_));
    ASSIGN_OR_RETURN(const SetArray b, Read(context, a_is_sparse_ ? 3 : 1, b_is_sparse_));
    if (a.shape != b.shape) return InvalidArgument("Mismatched shapes ", a.shape, " vs ", b.shape);
    ASSIGN_OR_RETURN(const SparseTensor result, dtype_ == DataType::kString
                                                    ? Apply<std::string_view>(a, b)
                                                    : Apply<int64_t>(a, b));
    result.SetOutputs(context);
    return absl::OkStatus();
  }

 private:
  enum class Kind : uint8_t { kAMinusB, kBMinusA, kIntersection, kUnion };

  absl::StatusOr<SetArray> Read(Context& context, int input, bool is_sparse) const {
    return is_sparse ? ReadSparseSets(context, input, validate_) : ReadDenseSets(context, input);
  }

  template <typename T>
  absl::StatusOr<SparseTensor> Apply(const SetArray& first, const SetArray& second) const {
    SetReader<T> left(kind_ == Kind::kBMinusA ? second : first);
    SetReader<T> right(kind_ == Kind::kBMinusA ? first : second);
    std::vector<Member<T>> members;
    std::vector<T> values;
    while (!left.done() || !right.done()) {
      const int64_t set = std::min(left.next_set(), right.next_set());
      const std::vector<T>& a = left.Read(set);
      const std::vector<T>& b = right.Read(set);
      values.clear();
      const auto out = std::back_inserter(values);
      if (kind_ == Kind::kUnion) {
        std::set_union(a.begin(), a.end(), b.begin(), b.end(), out);
      } else if (kind_ == Kind::kIntersection) {
        std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), out);
      } else {
        std::set_difference(a.begin(), a.end(), b.begin(), b.end(), out);
      }
      for (const T& value : values) members.emplace_back(set, value);
    }
    return ListMembers<T>(members, dtype_, first.shape);
  }

  DataType dtype_;
  bool a_is_sparse_;
  bool b_is_sparse_;
  bool validate_;
  Kind kind_ = Kind::kUnion;
};

struct SetSize {
  explicit SetSize(const Attrs& attrs) : validate(attrs.Bool("validate_indices")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const SetArray sets, ReadSparseSets(context, 0, validate));
    ASSIGN_OR_RETURN(Tensor sizes, Tensor::Zeros(DataType::kInt32, sets.shape));
    const auto count = [&](auto reader) {
      while (!reader.done()) {
        const int64_t set = reader.next_set();
        sizes.mutable_data<int32_t>()[set] = static_cast<int32_t>(reader.Read(set).size());
      }
    };
    if (sets.values.dtype() == DataType::kString) {
      count(SetReader<std::string_view>(sets));
    } else {
      count(SetReader<int64_t>(sets));
    }
    return sizes;
  }

  bool validate;
};

}  // namespace

void RegisterSetOps(OpRegistry& ops) {
  ops.Add<SetOperation>("DenseToDenseSetOperation")
      .Add<SetOperation>("DenseToSparseSetOperation")
      .Add<SetOperation>("SparseToSparseSetOperation")
      .Add<SetSize>("SetSize");
}

}  // namespace tensord
