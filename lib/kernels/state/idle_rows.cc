#include "tensord/lib/kernels/state/idle_rows.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "tensord/lib/kernels/state/variable_floor.h"

namespace tensord {
namespace {

using Term = TableFormula::Term;
using Floors = std::vector<std::optional<double>>;

// What is known of a term in every idle row.
struct Fact {
  std::optional<double> constant = {};
  int same_as_table = -1;
  std::optional<double> floor = {};  // As in element_floor.h.
  int table_of_floor = -1;
};

template <typename T>
double EvaluateAs(const Term& term, double x, double y) {
  const T operands[] = {static_cast<T>(x), static_cast<T>(y)};
  T result;
  term.kernel->MapStrip(&operands[0], &operands[1], &result, 1);
  return result;
}

class IdleRowProof {
 public:
  IdleRowProof(const Context& context, const TableFormula& formula, const Floors& floors)
      : context_(context), formula_(formula), floors_(floors), needs_floor_(floors.size()) {
    facts_.reserve(formula.terms.size());
    for (const Term& term : formula.terms) facts_.push_back(FactOf(term));
  }

  bool holds() const {
    for (int table = 0; table < formula_.tables.size(); ++table) {
      if (facts_[formula_.tables[table].result].same_as_table != table) return false;
    }
    return true;
  }
  bool needs_floor(size_t table) const { return needs_floor_[table]; }

 private:
  Fact FactOf(const Term& term) {
    switch (term.kind) {
      case Term::Kind::kTable:
        return {std::nullopt, term.source, floors_[term.source], term.source};
      case Term::Kind::kInput: {
        const Tensor& input = context_.input(term.source);
        if (input.rank() > 0) return {};
        return {input.dtype() == DataType::kFloat ? input.scalar<float>() : input.scalar<double>()};
      }
      case Term::Kind::kZero:
        return {0.0};
      case Term::Kind::kScatter:
        return facts_[term.x];
      case Term::Kind::kMap:
        return FactOfMap(term, facts_[term.x], facts_[term.y]);
    }
    return {};
  }

  Fact FactOfMap(const Term& term, const Fact& x, const Fact& y) {
    if (x.constant && y.constant) return {Evaluate(term, *x.constant, *y.constant)};
    const bool is_sum = term.op == "AddV2" || term.op == "Add";
    if (is_sum && x.constant) return FactOfMap(term, y, x);
    if ((is_sum || term.op == "Sub") && y.constant) {
      if (*y.constant != 0) return Increasing(term, x, *y.constant);
      // Adding +0 changes a negative zero, which a table with a floor has not.
      return std::signbit(*y.constant) == is_sum || UseFloor(x, 0) ? x : Fact();
    }
    if (term.op == "Sqrt") return Increasing(term, x, 0);
    const bool is_quotient = term.op == "RealDiv" || term.op == "Div";
    return is_quotient && x.constant == 0 && UseFloor(y, std::numeric_limits<float>::min())
               ? x
               : Fact();
  }

  // For a term that does not fall as `x` grows.
  Fact Increasing(const Term& term, const Fact& x, double y) const {
    if (!x.floor) return {};
    const double floor = Evaluate(term, *x.floor, y);
    if (std::isnan(floor) || std::signbit(floor)) return {};
    return {std::nullopt, -1, floor, x.table_of_floor};
  }

  bool UseFloor(const Fact& fact, double at_least) {
    if (!fact.floor || *fact.floor < at_least) return false;
    needs_floor_[fact.table_of_floor] = true;
    return true;
  }

  double Evaluate(const Term& term, double x, double y) const {
    return formula_.dtype == DataType::kFloat ? EvaluateAs<float>(term, x, y)
                                              : EvaluateAs<double>(term, x, y);
  }

  const Context& context_;
  const TableFormula& formula_;
  const Floors& floors_;
  std::vector<bool> needs_floor_;
  std::vector<Fact> facts_;  // By term.
};

}  // namespace

absl::StatusOr<bool> LeavesIdleRows(const Context& context, const TableFormula& formula,
                                    absl::Span<Variable* const> tables) {
  // A floor may cost a pass over its table, so first see which would help.
  const Floors hoped_for(tables.size(), 1.0);
  const IdleRowProof at_best(context, formula, hoped_for);
  if (!at_best.holds()) return false;
  Floors floors(tables.size());
  for (size_t i = 0; i < tables.size(); ++i) {
    if (!at_best.needs_floor(i)) continue;
    ASSIGN_OR_RETURN(floors[i], FloorOf(context, *tables[i]));
  }
  return IdleRowProof(context, formula, floors).holds();
}

}  // namespace tensord
