#include "tensord/lib/kernels/growing/row_values.h"

#include <algorithm>
#include <cstring>

#include "absl/base/casts.h"
#include "tensord/lib/kernels/growing/mix_bits.h"
#include "unsupported/Eigen/SpecialFunctions"

namespace tensord {
namespace {

constexpr uint32_t kHalfOfLastPlace = 0x8000;

uint64_t RandomBits(uint64_t of_row, int64_t column) {
  return MixBits(of_row + (column + 1) * kGoldenRatio);
}

uint16_t Narrow(float value, uint32_t addend) {
  return (absl::bit_cast<uint32_t>(value) + addend) >> 16;
}

float Widen(uint16_t bits) { return absl::bit_cast<float>(uint32_t{bits} << 16); }

template <typename AddendOf>
void Store(const RowLayout& layout, const float* values, AddendOf addend_of, char* payload) {
  if (!layout.is_bfloat16) {
    CopyFloats(payload, values, layout.dim);
    return;
  }
  for (int64_t i = 0; i < layout.value_bytes() / 2; ++i) {
    const uint16_t bits = i < layout.dim ? Narrow(values[i], addend_of(i)) : 0;
    std::memcpy(payload + 2 * i, &bits, sizeof bits);
  }
}

}  // namespace

// In double, so that the order of the operations, which Grappler may change, does not show.
void RowInitializer::Fill(const RowLayout& layout, int64_t key, float* values) const {
  const uint64_t of_row = MixBits(static_cast<uint64_t>(key) + seed);
  for (int64_t i = 0; i < layout.dim; ++i) {
    const double share = (static_cast<int32_t>(RandomBits(of_row, i) >> 40) + 0.5) * 0x1p-24;
    const double x = is_normal ? Eigen::numext::ndtri(tail + share * (1 - 2 * tail)) : share - 0.5;
    const auto value = static_cast<float>(center + scale * x);
    values[i] = layout.is_bfloat16 ? Widen(Narrow(value, kHalfOfLastPlace)) : value;
  }
}

void InitializeState(const RowLayout& layout, float initial_accumulator, char* payload) {
  auto* const state = reinterpret_cast<float*>(payload + layout.value_bytes());
  for (int slot = 0; slot < layout.num_slots(); ++slot) {
    std::fill_n(state + slot * layout.dim, layout.dim, slot == 0 ? initial_accumulator : 0);
  }
}

void LoadValues(const RowLayout& layout, const char* payload, float* values) {
  if (!layout.is_bfloat16) {
    CopyFloats(values, payload, layout.dim);
    return;
  }
  for (int64_t i = 0; i < layout.dim; ++i) {
    uint16_t bits = 0;
    std::memcpy(&bits, payload + 2 * i, sizeof bits);
    values[i] = Widen(bits);
  }
}

void StoreValues(const RowLayout& layout, const float* values, char* payload) {
  Store(layout, values, [](int64_t /*column*/) { return kHalfOfLastPlace; }, payload);
}

void StoreUpdatedValues(const RowLayout& layout, int64_t key, int64_t step, const float* values,
                        char* payload) {
  const uint64_t of_row = MixBits(key + step * kGoldenRatio);
  Store(layout, values, [&](int64_t i) { return RandomBits(of_row, i) & 0xffff; }, payload);
}

}  // namespace tensord
