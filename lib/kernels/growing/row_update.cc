#include "tensord/lib/kernels/growing/row_update.h"

#include <cstring>

#include "tensord/lib/kernels/growing/row_values.h"
#include "tensord/lib/kernels/state/update_rules.h"

namespace tensord {
namespace {

constexpr Rule kRuleByState[] = {Rule::kGradientDescent, Rule::kAdagrad, Rule::kFtrl, Rule::kAdam};

// Counts a key that has no row, unless it has been seen often enough.
bool MustWait(RecordMap& waiting, int64_t key, int64_t admit_after, int64_t step) {
  if (admit_after == 1) return false;
  const RecordMap::Slot slot = waiting.Find(key);
  int32_t count = 0;
  if (slot != RecordMap::kNone) {
    std::memcpy(&count, waiting.record(slot) + RecordMap::kPayloadOffset, sizeof count);
  }
  if (count >= admit_after - 1) return false;
  ++count;
  std::memcpy(slot == RecordMap::kNone ? waiting.Add(key, step) : waiting.Change(slot, step),
              &count, sizeof count);
  return true;
}

// Both are aligned to a float, but may be in different chunks.
int64_t FloatsBetween(const char* from, const char* to) {
  return (reinterpret_cast<intptr_t>(to) - reinterpret_cast<intptr_t>(from)) /
         int64_t{sizeof(float)};
}

}  // namespace

int64_t RowUpdate::Apply(const KeyBurst& burst) const {
  const RowLayout& layout = mark.layout;
  RecordMap& rows = burst.part[kRow];
  Payloads payloads;
  Offsets offsets;
  int64_t num_admitted = 0;
  for (size_t i = 0; i < burst.keys.size(); ++i) {
    const int64_t key = burst.keys[i];
    // A key that is repeated may just have been added.
    const RecordMap::Slot row =
        burst.slots[i] != RecordMap::kNone ? burst.slots[i] : rows.Find(key);
    if (row != RecordMap::kNone) {
      payloads.push_back(rows.Change(row, counted_step));
    } else {
      if (MustWait(burst.part[kWaiting], key, mark.policy.admit_after, counted_step)) continue;
      burst.scratch.resize(layout.dim);
      mark.initializer.Fill(layout, key, burst.scratch.data());
      payloads.push_back(burst.part.AddRow(key, counted_step));
      StoreValues(layout, burst.scratch.data(), payloads.back());
      InitializeState(layout, mark.initial_accumulator, payloads.back());
      ++num_admitted;
    }
    offsets.push_back(
        {FloatsBetween(payloads[0], payloads.back()), burst.positions[i] * layout.dim});
  }
  if (payloads.empty()) return 0;
  if (layout.is_bfloat16) {
    ApplyToWidened(payloads, offsets, burst.scratch);
  } else {
    ApplyRule(reinterpret_cast<float*>(payloads[0]), offsets);
  }
  return num_admitted;
}

void RowUpdate::ApplyRule(float* origin, const Offsets& offsets) const {
  const RowLayout& layout = mark.layout;
  Update update{kRuleByState[static_cast<int>(layout.state)], DataType::kFloat, mark.hyper};
  update.hyper.lr = learning_rate;
  update.operand = gradients;
  for (int i = 0; i <= layout.num_slots(); ++i) {
    update.before[i] = update.after[i] = origin + i * layout.dim;
  }
  ApplyUpdate(pool, update, {offsets, 0, layout.dim});
}

void RowUpdate::ApplyToWidened(const Payloads& payloads, Offsets& offsets,
                               std::vector<float>& scratch) const {
  const RowLayout& layout = mark.layout;
  const int64_t state_floats = layout.num_slots() * layout.dim;
  scratch.resize(payloads.size() * (layout.dim + state_floats));
  for (size_t i = 0; i < payloads.size(); ++i) {
    offsets[i].target = i * (layout.dim + state_floats);
    float* const row = &scratch[offsets[i].target];
    LoadValues(layout, payloads[i], row);
    CopyFloats(row + layout.dim, payloads[i] + layout.value_bytes(), state_floats);
  }
  ApplyRule(scratch.data(), offsets);
  for (size_t i = 0; i < payloads.size(); ++i) {
    const float* const row = &scratch[offsets[i].target];
    const int64_t key = RecordMap::KeyOf(payloads[i] - RecordMap::kPayloadOffset);
    StoreUpdatedValues(layout, key, step, row, payloads[i]);
    CopyFloats(payloads[i] + layout.value_bytes(), row + layout.dim, state_floats);
  }
}

}  // namespace tensord
