#include "tensord/lib/kernels/state/idle_sweep.h"

#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "tensord/lib/kernels/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/kernels/state/idle_sweep.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Op = IdleSweep::Op;
constexpr hn::CappedTag<float, 16> kFloats;
using V = hn::Vec<decltype(kFloats)>;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr int64_t kRegisters = 8;

void RunCode(absl::Span<const IdleSweep::Instruction> code, int64_t begin, int64_t end) {
  HWY_ALIGN float scratch[IdleSweep::kMaxScratch][kRegisters * kLanes];
  V x[kRegisters] = {};
  for (; begin < end; begin += kRegisters * kLanes) {
    for (const auto& [op, place] : code) {
      const float* const at =
          place.scratch >= 0 ? scratch[place.scratch] : place.start + begin * place.moves;
// A lambda would not get the target's instruction set.
#define TENSORD_EACH(statement)                                               \
  _Pragma("GCC unroll 8") for (int i = 0; i < kRegisters; ++i) { statement; } \
  break
#define TENSORD_OPERAND hn::LoadU(kFloats, at + i * kLanes)
      switch (op) {
        case Op::kLoad:
          TENSORD_EACH(x[i] = TENSORD_OPERAND);
        case Op::kStore:
          TENSORD_EACH(hn::StoreU(x[i], kFloats, const_cast<float*>(at) + i * kLanes));
        case Op::kPrefetch:
          PiecewiseValue::PrefetchAfter(reinterpret_cast<const char*>(at), sizeof(x));
          break;
        case Op::kAdd:
          TENSORD_EACH(x[i] = x[i] + TENSORD_OPERAND);
        case Op::kSubtract:
          TENSORD_EACH(x[i] = x[i] - TENSORD_OPERAND);
        case Op::kSubtractFrom:
          TENSORD_EACH(x[i] = TENSORD_OPERAND - x[i]);
        case Op::kMultiply:
          TENSORD_EACH(x[i] = x[i] * TENSORD_OPERAND);
        case Op::kDivide:
          TENSORD_EACH(x[i] = x[i] / TENSORD_OPERAND);
        case Op::kDivideInto:
          TENSORD_EACH(x[i] = TENSORD_OPERAND / x[i]);
        case Op::kMaximum:
          TENSORD_EACH(const V y = TENSORD_OPERAND;
                       x[i] = hn::IfThenElse(hn::Or(x[i] < y, hn::IsNaN(y)), y, x[i]));
        case Op::kSquare:
          TENSORD_EACH(x[i] = x[i] * x[i]);
        case Op::kSqrt:
          TENSORD_EACH(x[i] = hn::Sqrt(x[i]));
        case Op::kNegate:
          TENSORD_EACH(x[i] = hn::Neg(x[i]));
        case Op::kAbs:
          TENSORD_EACH(x[i] = hn::Abs(x[i]));
      }
#undef TENSORD_OPERAND
#undef TENSORD_EACH
    }
  }
}

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {
namespace {

HWY_EXPORT(RunCode);

using Op = IdleSweep::Op;
using Term = TableFormula::Term;

struct Translation {
  std::string_view name;
  Op op;
  std::optional<Op> swapped = {};  // With the second operand in the registers.
};

constexpr Translation kTranslations[] = {
    {"Add", Op::kAdd, Op::kAdd},
    {"AddV2", Op::kAdd, Op::kAdd},
    {"Sub", Op::kSubtract, Op::kSubtractFrom},
    {"Mul", Op::kMultiply, Op::kMultiply},
    {"Div", Op::kDivide, Op::kDivideInto},
    {"RealDiv", Op::kDivide, Op::kDivideInto},
    {"Maximum", Op::kMaximum},
    {"Square", Op::kSquare},
    {"Sqrt", Op::kSqrt},
    {"Neg", Op::kNegate},
    {"Abs", Op::kAbs},
};

bool IsUnary(Op op) { return op >= Op::kSquare; }

}  // namespace

IdleSweep::IdleSweep(const Context& context, const TableFormula& formula,
                     absl::Span<const StripProgram::Table> tables)
    : formula_(formula), is_valid_(formula.dtype == DataType::kFloat) {
  if (!is_valid_) return;
  while (values_.size() < formula.terms.size()) AddValue(context, tables);
  std::vector<std::pair<int, int>> results;  // A term and its table.
  std::vector<int> old_values(tables.size());
  for (int term = 0; term < values_.size(); ++term) {
    const Term& source = formula.terms[term];
    if (source.kind == Term::Kind::kTable) old_values[source.source] = term;
  }
  for (int table = 0; table < tables.size(); ++table) {
    const int term = aliases_[formula.tables[table].result];
    is_valid_ &= formula.terms[term].kind != Term::Kind::kTable || term == old_values[table];
    results.emplace_back(term, table);
    CountUses(term);
  }
  absl::c_sort(results);
  const auto store = [&](int term, int table) {
    Compute(term);
    code_.push_back({Op::kStore, {reinterpret_cast<float*>(tables[table].after), true}});
  };
  // A table whose old value is still wanted is written last.
  std::vector<std::pair<int, int>> postponed;
  for (const auto& [term, table] : results) {
    Compute(term);
    if (values_[old_values[table]].uses_left == 0) {
      store(term, table);
    } else {
      Spill(term);
      postponed.emplace_back(term, table);
    }
  }
  for (const auto& [term, table] : postponed) store(term, table);
}

void IdleSweep::AddValue(const Context& context, absl::Span<const StripProgram::Table> tables) {
  const Term& term = formula_.terms[values_.size()];
  const bool is_scatter = term.kind == Term::Kind::kScatter;
  aliases_.push_back(is_scatter ? aliases_[term.x] : static_cast<int>(values_.size()));
  Value value;
  if (term.kind == Term::Kind::kTable) {
    value.place = {reinterpret_cast<const float*>(tables[term.source].before), true};
  } else if (term.kind == Term::Kind::kZero) {
    value.constant = 0;
  } else if (term.kind == Term::Kind::kInput) {
    const Tensor& input = context.input(term.source);
    value.place = {input.data<float>(), true};
    if (input.rank() == 0) value.constant = input.scalar<float>();
  } else if (term.kind == Term::Kind::kMap) {
    const std::optional<float> x = values_[aliases_[term.x]].constant;
    const std::optional<float> y = values_[aliases_[term.y]].constant;
    if (x && y) term.kernel->MapStrip(&*x, &*y, &value.constant.emplace(), 1);
  }
  if (value.constant) {
    constants_.emplace_back().fill(*value.constant);
    value.place = Place{constants_.back().data()};
  }
  values_.push_back(value);
}

void IdleSweep::CountUses(int term) {
  if (values_[term].uses_left++ > 0 || values_[term].place) return;
  CountUses(aliases_[formula_.terms[term].x]);
  CountUses(aliases_[formula_.terms[term].y]);
}

void IdleSweep::Compute(int term) {
  if (in_registers_ == term) return;
  if (values_[term].place) {
    Apply(Op::kLoad, term);
  } else {
    ComputeStep(term);
  }
  in_registers_ = term;
}

void IdleSweep::ComputeStep(int term) {
  const Term& step = formula_.terms[term];
  const int x = aliases_[step.x];
  const int y = aliases_[step.y];
  const auto* const translation =
      absl::c_find_if(kTranslations, [&](const Translation& each) { return each.name == step.op; });
  if (translation == std::end(kTranslations)) {
    is_valid_ = false;
    values_[term].place.emplace();
    return;
  }
  if (IsUnary(translation->op)) {
    --values_[y].uses_left;  // It was counted as both operands.
    Compute(x);
    code_.push_back({translation->op});
  } else if (values_[x].place && !values_[y].place && translation->swapped) {
    Compute(y);
    Apply(*translation->swapped, x);
    --values_[y].uses_left;
  } else {
    Spill(y);
    Compute(x);
    Apply(translation->op, y);
    --values_[y].uses_left;
  }
  --values_[x].uses_left;
  in_registers_ = term;
  if (values_[term].uses_left > 1) Spill(term);
}

void IdleSweep::Apply(Op op, int operand) {
  const Place place = *values_[operand].place;
  if (place.moves && !absl::c_linear_search(prefetched_, place.start)) {
    prefetched_.push_back(place.start);
    code_.push_back({Op::kPrefetch, place});
  }
  code_.push_back({op, place});
}

void IdleSweep::Spill(int term) {
  if (!values_[term].place) Compute(term);
  if (values_[term].place) return;
  is_valid_ &= num_scratch_ < kMaxScratch;
  values_[term].place = {nullptr, false, num_scratch_++};
  code_.push_back({Op::kStore, *values_[term].place});
}

void IdleSweep::Run(int64_t begin, int64_t num_blocks) const {
  HWY_DYNAMIC_DISPATCH(RunCode)(code_, begin, begin + num_blocks * kBlock);
}

}  // namespace tensord
#endif  // HWY_ONCE
