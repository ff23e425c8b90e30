#include "tensord/lib/framework/strip_program.h"

#include <algorithm>
#include <cstring>

#include "absl/algorithm/container.h"

namespace tensord {

StripProgram::Value StripProgram::AddOperand(const Tensor& tensor) {
  if (tensor.rank() > 0) {
    operands_.push_back({tensor.data(), num_values_});
    return num_values_++;
  }
  Scalar& scalar = scalars_.emplace_back();
  char* const copies = scalar.copies.bytes.data();
  std::memcpy(copies, tensor.data(), element_size_);
  for (int64_t filled = element_size_; filled < kStripBytes; filled *= 2) {
    std::memcpy(copies + filled, copies, filled);
  }
  return scalar.value = num_values_++;
}

StripProgram::Value StripProgram::AddStep(const StripKernel& kernel, Value x, Value y) {
  return steps_.emplace_back(Step{&kernel, x, y, num_values_++}).out;
}

StripProgram::Value StripProgram::AddScatter(const StripKernel& kernel, Value x,
                                             const SortedRows& rows) {
  // One store must not overwrite what another has yet to read, so a table's strip is copied.
  const bool is_table = absl::c_any_of(loads_, [&](TableValue load) { return load.value == x; });
  return steps_.emplace_back(Step{&kernel, x, x, num_values_++, rows, !is_table}).out;
}

StripProgram::Value StripProgram::AddTable(int position) {
  loads_.push_back({position, num_values_});
  return num_values_++;
}

void StripProgram::Store(Value value, int position) { stores_.push_back({position, value}); }

const char* StripProgram::Scatter(const Step& step, const char* x, int64_t begin, int64_t size,
                                  char* out, const RowOffsets*& next) const {
  const SortedRows& rows = step.rows;
  const int64_t end = begin + size;
  if (step.may_forward && (next == rows.list.end() || next->target >= end)) return x;
  std::memcpy(out, x, size * element_size_);
  for (const RowOffsets* row = next; row != rows.list.end() && row->target < end; ++row) {
    const int64_t from = std::max(begin, row->target);
    const int64_t row_end = row->target + rows.width;
    char* const part = out + (from - begin) * element_size_;
    step.kernel->MapStrip(part, rows.elements + (row->source + from - row->target) * element_size_,
                          part, std::min(end, row_end) - from);
    if (row_end <= end) next = row + 1;
  }
  return out;
}

template <typename Finish>
void StripProgram::Run(int64_t begin, int64_t end, absl::Span<const Table> tables, int64_t first,
                       char* result, Finish finish) const {
  std::array<Strip, kMaxSteps> strips;
  std::array<const RowOffsets*, kMaxSteps> next_rows;
  Places places;
  for (const Scalar& scalar : scalars_) places[scalar.value] = scalar.copies.bytes.data();
  const size_t num_steps = steps_.size();
  for (size_t i = 0; i < num_steps; ++i) {
    const SortedRows& rows = steps_[i].rows;
    next_rows[i] = absl::c_partition_point(
        rows.list, [&](const RowOffsets& row) { return row.target + rows.width <= begin; });
  }
  const auto load = [&](Value value, const char* strip) {
    PiecewiseValue::PrefetchAfter(places[value] = strip, kStripBytes);
  };

  const int64_t strip_size = kStripBytes / element_size_;
  for (; begin < end; begin += strip_size, first += strip_size) {
    const int64_t size = std::min(strip_size, end - begin);
    const int64_t offset = begin * element_size_;
    for (const WholeOperand& operand : operands_) load(operand.value, operand.elements + offset);
    for (const TableValue& table : loads_) {
      load(table.value, tables[table.position].before + first * element_size_);
    }
    for (size_t i = 0; i < num_steps; ++i) {
      const Step& step = steps_[i];
      char* const out =
          result != nullptr && i + 1 == num_steps ? result + offset : strips[i].bytes.data();
      if (step.rows.width > 0) {
        places[step.out] = Scatter(step, places[step.x], begin, size, out, next_rows[i]);
      } else {
        step.kernel->MapStrip(places[step.x], places[step.y], out, size);
        places[step.out] = out;
      }
    }
    finish(begin, first, places, size);
  }
}

void StripProgram::Write(int64_t begin, int64_t end, char* result) const {
  Run(begin, end, {}, begin, result, [](int64_t, int64_t, const Places&, int64_t) {});
}

void StripProgram::Read(int64_t begin, int64_t end, PiecewiseValue::PieceReader read) const {
  Run(begin, end, {}, begin, nullptr, [&](int64_t at, int64_t, const Places& places, int64_t size) {
    read(at, places[steps_.back().out], size);
  });
}

void StripProgram::Update(int64_t begin, int64_t end, absl::Span<const Table> tables,
                          int64_t first) const {
  Run(begin, end, tables, first, nullptr,
      [&](int64_t, int64_t at, const Places& places, int64_t size) {
        for (const TableValue& store : stores_) {
          std::memcpy(tables[store.position].after + at * element_size_, places[store.value],
                      size * element_size_);
        }
      });
}

}  // namespace tensord
