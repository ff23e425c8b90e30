#include "tensord/lib/kernels/sparse/set_ops.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

// An array of sets, as a list of values that each belong to one of them.
struct SetArray {
  Shape shape;    // Of the array, so without the axis along which the values of a set lie.
  Tensor values;  // Strings, or integers widened to int64.
  std::vector<int64_t> set_of_value;
};

absl::StatusOr<SetArray> MakeSetArray(Context& context, const Shape& shape, const Tensor& values) {
  if (shape.rank() < 2) {
    return InvalidArgument("Invalid rank ", shape.rank(), ": sets need a shape of rank >= 2");
  }
  SetArray sets{shape.Sub(0, shape.rank() - 1), values, {}};
  if (values.dtype() != DataType::kString) {
    ASSIGN_OR_RETURN(sets.values, CastTensor(values, DataType::kInt64, context.pool()));
  }
  sets.set_of_value.reserve(values.num_elements());
  return sets;
}

absl::StatusOr<SetArray> ReadDenseSets(Context& context, int input) {
  const Tensor& dense = context.input(input);
  ASSIGN_OR_RETURN(SetArray sets, MakeSetArray(context, dense.shape(), dense));
  for (int64_t set = 0; sets.set_of_value.size() < dense.num_elements(); ++set) {
    sets.set_of_value.insert(sets.set_of_value.end(), dense.shape().dims().back(), set);
  }
  return sets;
}

absl::StatusOr<SetArray> ReadSparseSets(Context& context, int first_input, bool validate) {
  ASSIGN_OR_RETURN(const SparseTensor sparse, SparseTensor::FromInputs(context, first_input));
  ASSIGN_OR_RETURN(SetArray sets, MakeSetArray(context, sparse.shape(), sparse.values()));
  RETURN_IF_ERROR(sparse.CheckDenseSize());
  RETURN_IF_ERROR(validate ? sparse.CheckCanonical() : sparse.CheckBounds());
  for (int64_t entry = 0; entry < sparse.size(); ++entry) {
    sets.set_of_value.push_back(FlattenIndex(sparse.index(entry), sets.shape.dims()));
  }
  return sets;
}

// The number of a set, and a value in it. An array of sets is a sorted list of distinct members,
// so one pass of a standard set algorithm serves all its sets.
template <typename T>
using Member =
    std::pair<int64_t, std::conditional_t<std::is_same_v<T, std::string>, std::string_view, T>>;
constexpr Types<int64_t, std::string> kMemberTypes;

template <typename T>
std::vector<Member<T>> MembersOf(const SetArray& sets) {
  const std::vector<int64_t>& set_of = sets.set_of_value;
  std::vector<Member<T>> members(set_of.size());
  for (size_t i = 0; i < members.size(); ++i) members[i] = {set_of[i], sets.values.data<T>()[i]};
  const bool is_grouped = std::is_sorted(set_of.begin(), set_of.end());
  for (auto begin = members.begin(), end = begin; begin != members.end(); begin = end) {
    while (end != members.end() && (!is_grouped || end->first == begin->first)) ++end;
    std::sort(begin, end);
  }
  members.erase(std::unique(members.begin(), members.end()), members.end());
  return members;
}

// The values of each set lie at the start of the last axis, which is as long as the largest set.
template <typename T>
absl::StatusOr<SparseTensor> ListMembers(const std::vector<Member<T>>& members, Shape shape) {
  const auto size = static_cast<int64_t>(members.size());
  const int last = shape.rank();
  ASSIGN_OR_RETURN(Tensor indices, Tensor::Allocate(DataType::kInt64, {size, last + 1}));
  ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(DataTypeOf<T>(), {size}));
  int64_t largest = 0;
  for (int64_t i = 0, place = 0; i < size; ++i, ++place) {
    if (i > 0 && members[i].first != members[i - 1].first) place = 0;
    int64_t* const index = indices.mutable_data<int64_t>() + i * (last + 1);
    UnflattenIndex(members[i].first, shape.dims(), index);
    index[last] = place;
    values.mutable_data<T>()[i] = members[i].second;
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
    ASSIGN_OR_RETURN(SparseTensor result, VisitType(kMemberTypes, a.values.dtype(), [&](auto tag) {
                       return Apply<TypeOf<decltype(tag)>>(a, b);
                     }));
    if (dtype_ != DataType::kString) {
      ASSIGN_OR_RETURN(result.mutable_values(),
                       CastTensor(result.values(), dtype_, context.pool()));
    }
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
    std::vector<Member<T>> a = MembersOf<T>(first);
    std::vector<Member<T>> b = MembersOf<T>(second);
    if (kind_ == Kind::kBMinusA) a.swap(b);
    std::vector<Member<T>> result;
    const auto out = std::back_inserter(result);
    if (kind_ == Kind::kUnion) {
      std::set_union(a.begin(), a.end(), b.begin(), b.end(), out);
    } else if (kind_ == Kind::kIntersection) {
      std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), out);
    } else {
      std::set_difference(a.begin(), a.end(), b.begin(), b.end(), out);
    }
    return ListMembers<T>(result, first.shape);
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
    RETURN_IF_ERROR(VisitType(kMemberTypes, sets.values.dtype(), [&](auto tag) {
      for (const auto& member : MembersOf<TypeOf<decltype(tag)>>(sets)) {
        ++sizes.mutable_data<int32_t>()[member.first];
      }
    }));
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
