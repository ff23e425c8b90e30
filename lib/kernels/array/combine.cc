#include "tensord/lib/kernels/array/combine.h"

#include <algorithm>
#include <type_traits>

namespace tensord {
namespace {

template <typename T>
constexpr bool kIsComplex = std::is_same_v<T, Complex64> || std::is_same_v<T, Complex128>;

template <Combination kCombination, typename T>
T Combine(T old, T update) {
  if constexpr (kCombination == Combination::kMinimum) {
    return std::min(old, update);
  } else if constexpr (kCombination == Combination::kMaximum) {
    return std::max(old, update);
  } else if constexpr (std::is_integral_v<T>) {
    const auto wide = static_cast<uint64_t>(old);
    return static_cast<T>(kCombination == Combination::kAdd ? wide + update : wide - update);
  } else {
    return T(kCombination == Combination::kAdd ? old + update : old - update);
  }
}

template <Combination kCombination, typename T>
void CombineAll(const char* updates, char* target, int64_t count) {
  const T* from = reinterpret_cast<const T*>(updates);
  T* to = reinterpret_cast<T*>(target);
  for (int64_t i = 0; i < count; ++i) to[i] = Combine<kCombination>(to[i], from[i]);
}

template <typename T>
Combiner CombinerOf(Combination combination) {
  if (combination == Combination::kAdd) return CombineAll<Combination::kAdd, T>;
  if (combination == Combination::kSubtract) return CombineAll<Combination::kSubtract, T>;
  if constexpr (kIsComplex<T>) {
    return nullptr;
  } else if (combination == Combination::kMinimum) {
    return CombineAll<Combination::kMinimum, T>;
  } else {
    return CombineAll<Combination::kMaximum, T>;
  }
}

}  // namespace

absl::StatusOr<Combiner> FindCombiner(Combination combination, DataType dtype) {
  Combiner found = nullptr;
  RETURN_IF_ERROR(VisitType(kPlainTypes, dtype, [&](auto tag) {
    found = CombinerOf<TypeOf<decltype(tag)>>(combination);
  }));
  if (found == nullptr) return UnsupportedType(dtype);
  return found;
}

}  // namespace tensord
