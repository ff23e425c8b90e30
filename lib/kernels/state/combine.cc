#include "tensord/lib/kernels/state/combine.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>

#include "absl/algorithm/container.h"
#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/framework/tensor_footprint.h"
#include "tensord/lib/kernels/state/update_rules.h"

namespace tensord {
namespace {

constexpr double kNanosPerScalarOp = 1;

Rule RuleOf(Combiner combiner) {
  switch (combiner) {
    case Combiner::kSub:
      return Rule::kSub;
    case Combiner::kMul:
      return Rule::kMul;
    case Combiner::kDiv:
      return Rule::kDiv;
    case Combiner::kMin:
      return Rule::kMin;
    case Combiner::kMax:
      return Rule::kMax;
    default:
      return Rule::kAdd;
  }
}

template <typename T>
T CombineScalars(Combiner combiner, T a, T b) {
  // Unsigned arithmetic wraps, where signed overflow is undefined.
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto x = static_cast<Wrapping>(a);  // NOLINT(bugprone-signed-char-misuse)
  const auto y = static_cast<Wrapping>(b);  // NOLINT(bugprone-signed-char-misuse)
  if (combiner == Combiner::kAdd) return static_cast<T>(x + y);
  if (combiner == Combiner::kSub) return static_cast<T>(x - y);
  if (combiner == Combiner::kMul) return static_cast<T>(x * y);
  if constexpr (std::is_integral_v<T>) {
    if (combiner == Combiner::kMin) return std::min(a, b);
    if (combiner == Combiner::kMax) return std::max(a, b);
    // Dividing the lowest integer by -1 would trap.
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(x * y);
  }
  return static_cast<T>(a / b);
}

// The sum of flags is their "or", and that of strings is their concatenation.
template <>
bool CombineScalars(Combiner combiner, bool a, bool b) {
  return combiner == Combiner::kSub ? a != b : a || b;
}

absl::Status AppendRows(const Tensor& operand, std::string* strings, const Rows& rows) {
  for (const RowOffsets& row : rows.list) {
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      strings[row.target + i] += operand.data<std::string>()[row.source + i];
    }
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status CombineOneByOne(ThreadPool& pool, Combiner combiner, const T* before,
                             absl::Span<const T> operand, T* after, const Rows& rows) {
  if (!std::is_integral_v<T> && (combiner == Combiner::kMin || combiner == Combiner::kMax)) {
    return UnsupportedType(DataTypeOf<T>());
  }
  ShardRows(pool, rows, kNanosPerScalarOp, [&](const Rows& shard) {
    for (const RowOffsets& row : shard.list) {
      for (int64_t i = shard.begin; i < shard.end; ++i) {
        after[row.target + i] =
            CombineScalars(combiner, before[row.target + i], operand[row.source + i]);
      }
    }
  });
  return absl::OkStatus();
}

void AssignRows(ThreadPool& pool, const Tensor& operand, char* after, const Rows& rows) {
  const int64_t size = DataTypeSize(operand.dtype());
  ShardRows(pool, rows, /*nanos_per_element=*/0.2, [&](const Rows& shard) {
    for (const RowOffsets& row : shard.list) {
      CopyElementsInLoop(operand.dtype(), operand.data() + (row.source + shard.begin) * size,
                         after + (row.target + shard.begin) * size, shard.end - shard.begin);
    }
  });
}

}  // namespace

absl::Status Combine(ThreadPool& pool, Combiner combiner, const void* before, const Tensor& operand,
                     void* after, const Rows& rows) {
  RETURN_IF_ERROR(CheckCombinable(combiner, operand));
  return CombineChecked(pool, combiner, before, operand, after, rows);
}

absl::Status CheckCombinable(Combiner combiner, const Tensor& operand) {
  if (operand.dtype() == DataType::kString) return CheckRoomFor({operand}, "assigning strings");
  if (combiner != Combiner::kDiv || !TypeSet(kIntegerTypes).contains(operand.dtype())) {
    return absl::OkStatus();
  }
  return VisitType(kIntegerTypes, operand.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    const bool has_zero = absl::c_linear_search(operand.span<T>(), T{0});
    return has_zero ? InvalidArgument("updates must not contain 0") : absl::OkStatus();
  });
}

absl::Status CombineChecked(ThreadPool& pool, Combiner combiner, const void* before,
                            const Tensor& operand, void* after, const Rows& rows) {
  if (combiner == Combiner::kAssign) {
    AssignRows(pool, operand, static_cast<char*>(after), rows);
    return absl::OkStatus();
  }
  if (TypeSet(kFloatTypes).contains(operand.dtype())) {
    ApplyUpdate(pool, {RuleOf(combiner), operand.dtype(), {}, {before}, {after}, operand.data()},
                rows);
    return absl::OkStatus();
  }
  if (operand.dtype() == DataType::kString && combiner == Combiner::kAdd && before == after) {
    return AppendRows(operand, static_cast<std::string*>(after), rows);
  }
  return VisitType(kIntegerTypes | Types<bool, Complex64, Complex128>(), operand.dtype(),
                   [&](auto tag) {
                     using T = TypeOf<decltype(tag)>;
                     return CombineOneByOne(pool, combiner, static_cast<const T*>(before),
                                            operand.span<T>(), static_cast<T*>(after), rows);
                   });
}

}  // namespace tensord
