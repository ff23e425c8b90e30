#include "tensord/lib/kernels/array/id_numbering.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/numeric/bits.h"

namespace tensord {
namespace {

// A slot holds one more than a place in `distinct`, where an empty slot finds the id itself.
template <typename T>
int32_t AssignNumbers(absl::Span<const T> ids, absl::Span<uint32_t> slots, T* distinct,
                      int32_t* numbers) {
  constexpr size_t kBlock = 64;
  const size_t mask = slots.size() - 1;
  uint32_t count = 0;
  for (size_t first = 0; first < ids.size(); first += kBlock) {
    // A large table misses the cache.
    const absl::Span<const T> block = ids.subspan(first, kBlock);
    std::array<size_t, kBlock> homes;
    for (size_t i = 0; i < block.size(); ++i) {
      homes[i] = absl::HashOf(block[i]) & mask;
      __builtin_prefetch(&slots[homes[i]]);
    }
    for (size_t i = 0; i < block.size(); ++i) {
      const T id = distinct[count] = block[i];
      size_t slot = homes[i];
      uint32_t number = 0;
      while (distinct[number = std::min(slots[slot] - 1, count)] != id) slot = (slot + 1) & mask;
      slots[slot] = number + 1;
      numbers[first + i] = static_cast<int32_t>(number);
      count += number == count ? 1 : 0;
    }
  }
  return static_cast<int32_t>(count);
}

}  // namespace

absl::StatusOr<Numbering> NumberIds(const Tensor& ids) {
  ASSIGN_OR_RETURN(Tensor table, MakeSlots(ids.dim(0)));
  ASSIGN_OR_RETURN(Tensor distinct, Tensor::Allocate(ids.dtype(), ids.shape()));
  ASSIGN_OR_RETURN(Tensor numbers, Tensor::Allocate(DataType::kInt32, ids.shape()));
  int32_t count = 0;
  RETURN_IF_ERROR(VisitType(kIndexTypes, ids.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    count = AssignNumbers(ids.span<T>(), table.mutable_span<uint32_t>(), distinct.mutable_data<T>(),
                          numbers.mutable_data<int32_t>());
  }));
  distinct = distinct.Rows(0, count);
  if (count < ids.dim(0) / 4) {  // A view would keep the rest alive.
    ASSIGN_OR_RETURN(distinct, distinct.Clone());
  }
  return Numbering{std::move(distinct), std::move(numbers)};
}

// At most a third full, because each collision is a mispredicted branch.
absl::StatusOr<Tensor> MakeSlots(int64_t count) {
  if (count > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("Cannot compare as many as ", count, " elements");
  }
  return Tensor::Zeros(DataType::kUint32,
                       {static_cast<int64_t>(absl::bit_ceil<uint64_t>(3 * count))});
}

}  // namespace tensord
