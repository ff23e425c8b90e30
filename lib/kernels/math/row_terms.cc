#include "tensord/lib/kernels/math/row_terms.h"

#include <algorithm>
#include <cstdint>

#include "tensord/lib/framework/prefetch.h"
#include "tensord/lib/kernels/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/kernels/math/row_terms.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Adds whole vectors from `column` on, and returns the column after them.
template <typename D>
HWY_INLINE int64_t AddVectors(D d, const RowTerm& term, int64_t column, int64_t width) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto factor = hn::Set(d, term.factor);
  const auto kept = hn::BitCast(d, hn::Set(hn::RebindToUnsigned<D>(), term.kept_bits));
  for (; column + lanes <= width; column += lanes) {
    const auto before = hn::And(hn::LoadU(d, term.sum + column), kept);
    hn::StoreU(hn::MulAdd(hn::LoadU(d, term.row + column), factor, before), d, term.sum + column);
  }
  return column;
}

void AddTerms(const RowTerm* terms, int64_t count, int64_t width) {
  constexpr int64_t kAhead = 2 * kPrefetchRows;
  const auto bytes = static_cast<int64_t>(width * sizeof(float));
  for (int64_t i = 0; i < std::min(kAhead, count); ++i) {
    PrefetchRow(reinterpret_cast<const char*>(terms[i].row), bytes);
  }
  for (int64_t i = 0; i < count; ++i) {
    if (i + kAhead < count) {
      PrefetchRow(reinterpret_cast<const char*>(terms[i + kAhead].row), bytes);
      PrefetchRow(reinterpret_cast<const char*>(terms[i + kAhead].sum), bytes);
    }
    const RowTerm term = terms[i];
    int64_t column = AddVectors(hn::ScalableTag<float>(), term, 0, width);
    if (column == width) continue;
    // A masked store would cost more on AMD's processors.
    column = AddVectors(hn::CappedTag<float, 4>(), term, column, width);
    AddVectors(hn::CappedTag<float, 1>(), term, column, width);
  }
}

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {

HWY_EXPORT(AddTerms);

void AddRowTerms(const RowTerm* terms, int64_t count, int64_t width) {
  HWY_DYNAMIC_DISPATCH(AddTerms)(terms, count, width);
}

}  // namespace tensord
#endif  // HWY_ONCE
