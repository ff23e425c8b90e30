#include "tensord/lib/kernels/math/formulas.h"

#include "tensord/lib/kernels/math/binary_formulas.h"
#include "tensord/lib/kernels/math/complex_formulas.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/float_simd.h"
#include "tensord/lib/kernels/math/gradient_formulas.h"
#include "tensord/lib/kernels/math/special_formulas.h"
#include "tensord/lib/kernels/math/unary_formulas.h"

namespace tensord {
namespace {

// The cost of one element, for ThreadPool::ParallelFor.
constexpr double kVectorNanos = 0.15;
constexpr double kSlowVectorNanos = 0.4;
constexpr double kScalarNanos = 0.4;
constexpr double kSlowScalarNanos = 6;

}  // namespace

std::vector<const Formula*> AllFormulas() {
  std::vector<const Formula*> all;
  for (const auto table : {BinaryFormulas(), UnaryFormulas(), GradientFormulas(), SpecialFormulas(),
                           ComplexFormulas()}) {
    for (const Formula& formula : table) all.push_back(&formula);
  }
  return all;
}

const Formula* FindFormula(std::string_view op) {
  static const auto* const all = new std::vector<const Formula*>(AllFormulas());
  for (const Formula* formula : *all) {
    if (formula->op == op) return formula;
  }
  return nullptr;
}

Mapping FindMapping(std::string_view op, DataType dtype) {
  const DataType wide = ComputeType(dtype);
  const Formula* formula = FindFormula(op);
  if (wide == DataType::kComplex128) {
    for (const Formula& complex : ComplexFormulas()) {
      if (complex.op == op) formula = &complex;
    }
  }
  if (formula == nullptr) return {};
  Mapping mapping;
  mapping.nanos_per_element = formula->is_slow ? kSlowScalarNanos : kScalarNanos;
  for (const Formula::Loops& loops : formula->loops) {
    if (loops.dtype != wide) continue;
    mapping.row = loops.row;
    mapping.fold = loops.fold;
  }
  if (wide != DataType::kFloat) return mapping;
  if (const RowFunction row = FloatSimd::Get().FindRow(op)) {
    mapping.row = row;
    mapping.nanos_per_element = formula->is_slow ? kSlowVectorNanos : kVectorNanos;
  }
  if (const FoldFunction fold = FloatSimd::Get().FindFold(op)) mapping.fold = fold;
  return mapping;
}

}  // namespace tensord
