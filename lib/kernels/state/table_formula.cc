#include "tensord/lib/kernels/state/table_formula.h"

#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/strip_program.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/formulas.h"

namespace tensord {
namespace {

using Term = TableFormula::Term;

constexpr int kNoValue = -1;

class RowKernel final : public StripKernel {
 public:
  explicit RowKernel(RowFunction row) : row_(row) {}

  void MapStrip(const void* x, const void* y, void* out, int64_t size) const override {
    row_({{x, y}, out, size});
  }

 private:
  const RowFunction row_;
};

class FormulaParser {
 public:
  explicit FormulaParser(const Attrs& attrs)
      : input_types_(attrs.TypeList("Tinputs")), arguments_(attrs.Ints("arguments")) {
    formula_.dtype = attrs.Type("T");
  }

  absl::StatusOr<TableFormula> Parse(const std::vector<std::string>& ops) && {
    if (ops.size() > StripProgram::kMaxSteps) return InvalidArgument("There are too many ops");
    for (const std::string& op : ops) {
      ASSIGN_OR_RETURN(outputs_.emplace_back(kNoValue), AddNode(op));
    }
    if (next_ != arguments_.size()) return InvalidArgument("There are too many arguments");
    if (formula_.tables.empty()) return InvalidArgument("There is no variable");
    return std::move(formula_);
  }

 private:
  // Returns the term that is its output, if it has one.
  absl::StatusOr<int> AddNode(const std::string& op) {
    if (op == "Identity") return TakeValue();
    if (op == "ReadVariableOp") {
      ASSIGN_OR_RETURN(const int table, TakeTable());
      return formula_.tables[table].result;
    }
    if (op == "UnsortedSegmentSum") {
      TableFormula::Scatter scatter;
      ASSIGN_OR_RETURN(scatter.rows, TakeInput(formula_.dtype));
      ASSIGN_OR_RETURN(scatter.ids, TakeIntegers());
      ASSIGN_OR_RETURN(scatter.count, TakeIntegers());
      return AddScatter("AddV2", Add({Term::Kind::kZero}), scatter);
    }
    if (op == "AssignVariableOp") return AddAssignment("");
    if (op == "AssignAddVariableOp") return AddAssignment("AddV2");
    if (op == "AssignSubVariableOp") return AddAssignment("Sub");
    if (op == "ResourceScatterAdd") return AddSparseUpdate("AddV2");
    if (op == "ResourceScatterSub") return AddSparseUpdate("Sub");

    const Formula* const formula = FindFormula(op);
    const bool is_unary = formula != nullptr && formula->form == Formula::Form::kUnary;
    if (formula == nullptr || formula->is_predicate || !formula->types.contains(formula_.dtype) ||
        !(is_unary || formula->form == Formula::Form::kBroadcast)) {
      return InvalidArgument("Cannot fuse the op ", op, " for ", formula_.dtype);
    }
    ASSIGN_OR_RETURN(const int x, TakeValue());
    ASSIGN_OR_RETURN(const int y, is_unary ? x : TakeValue());
    return AddStep(Term::Kind::kMap, op, x, y);
  }

  absl::StatusOr<int> AddAssignment(std::string_view combiner) {
    ASSIGN_OR_RETURN(const int table, TakeTable());
    ASSIGN_OR_RETURN(const int value, TakeValue());
    formula_.assigned.push_back(value);
    int& result = formula_.tables[table].result;
    result = combiner.empty() ? value : AddStep(Term::Kind::kMap, combiner, result, value);
    return kNoValue;
  }

  absl::StatusOr<int> AddSparseUpdate(std::string_view combiner) {
    ASSIGN_OR_RETURN(const int table, TakeTable());
    TableFormula::Scatter scatter;
    ASSIGN_OR_RETURN(scatter.ids, TakeIntegers());
    ASSIGN_OR_RETURN(scatter.rows, TakeInput(formula_.dtype));
    int& result = formula_.tables[table].result;
    result = AddScatter(combiner, result, scatter);
    return kNoValue;
  }

  int AddScatter(std::string_view combiner, int base, TableFormula::Scatter scatter) {
    const int term = AddStep(Term::Kind::kScatter, combiner, base, base);
    formula_.terms[term].source = static_cast<int>(formula_.scatters.size());
    formula_.scatters.push_back(scatter);
    return term;
  }

  int AddStep(Term::Kind kind, std::string_view op, int x, int y) {
    return Add({kind, 0, x, y, std::string(op),
                std::make_shared<RowKernel>(FindMapping(op, formula_.dtype).row)});
  }

  int Add(Term term) {
    formula_.terms.push_back(std::move(term));
    return static_cast<int>(formula_.terms.size()) - 1;
  }

  absl::StatusOr<int> TakeInput(DataType dtype, DataType or_else = DataType::kInvalid) {
    if (next_ < arguments_.size()) {
      const int64_t input = arguments_[next_++];
      const auto num_inputs = static_cast<int64_t>(input_types_.size());
      if (InRange(input, num_inputs) &&
          (input_types_[input] == dtype || input_types_[input] == or_else)) {
        return static_cast<int>(input);
      }
    }
    return InvalidArgument("An argument is missing, or is no input of the right type");
  }

  absl::StatusOr<int> TakeIntegers() { return TakeInput(DataType::kInt32, DataType::kInt64); }

  absl::StatusOr<int> TakeTable() {
    ASSIGN_OR_RETURN(const int handle, TakeInput(DataType::kResource));
    const auto [table, is_new] = by_input_.try_emplace(handle, formula_.tables.size());
    if (is_new) formula_.tables.push_back({handle, Add({Term::Kind::kTable, table->second})});
    return table->second;
  }

  absl::StatusOr<int> TakeValue() {
    if (next_ < arguments_.size() && arguments_[next_] < 0) {
      const int64_t node = -1 - arguments_[next_++];
      if (node < outputs_.size() && outputs_[node] != kNoValue) return outputs_[node];
      return InvalidArgument("An argument is no output of an earlier op");
    }
    ASSIGN_OR_RETURN(const int input, TakeInput(formula_.dtype));
    const auto [term, is_new] = by_input_.try_emplace(input, formula_.terms.size());
    if (is_new) Add({Term::Kind::kInput, input});
    return term->second;
  }

  const std::vector<DataType> input_types_;
  const std::vector<int64_t> arguments_;
  size_t next_ = 0;
  std::vector<int> outputs_;                // The term of each node so far.
  absl::flat_hash_map<int, int> by_input_;  // The table of a handle, or the term of a tensor.
  TableFormula formula_;
};

}  // namespace

absl::StatusOr<TableFormula> TableFormula::Parse(const Attrs& attrs) {
  return FormulaParser(attrs).Parse(attrs.Strings("ops"));
}

}  // namespace tensord
