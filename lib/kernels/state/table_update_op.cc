#include "tensord/lib/kernels/state/table_update_op.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "tensord/lib/framework/strip_program.h"
#include "tensord/lib/framework/variable_rows.h"
#include "tensord/lib/framework/variable_writer.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/state/idle_rows.h"
#include "tensord/lib/kernels/state/idle_sweep.h"
#include "tensord/lib/kernels/state/rows.h"
#include "tensord/lib/kernels/state/table_formula.h"
#include "tensord/lib/kernels/state/variable_access.h"

namespace tensord {
namespace {

using Term = TableFormula::Term;

// Sorting an id takes as long as a dense gradient of this many elements.
constexpr int64_t kElementsPerSortedId = 64;
// A row by itself takes as long as this many more elements do in a pass.
constexpr int64_t kElementsPerVisitedRow = 256;
constexpr double kNanosPerTerm = 0.1;
// More are not passed over by a thread that must be quick.
constexpr int64_t kMaxQuickElements = 1 << 16;

// One run of the kernel.
class TableUpdate {
 public:
  TableUpdate(const Context& context, const TableFormula& formula)
      : context_(context), formula_(formula), program_(formula.dtype) {}

  // False if it declines.
  absl::StatusOr<bool> Run() {
    if (!FindTables() || !DoOperandsFit() || !SortRows()) return false;
    BuildProgram();
    if (num_ids_ * (kElementsPerVisitedRow + width_) < shape_.num_elements()) {
      ASSIGN_OR_RETURN(const bool is_sparse, LeavesIdleRows(context_, formula_, tables_));
      if (is_sparse) return UpdateListedRows();
    }
    return UpdateAllRows();
  }

 private:
  bool FindTables() {
    for (const TableFormula::Table& table : formula_.tables) {
      const VariableRef variable =
          FindVariable(context_, context_.input(table.handle), formula_.dtype).value_or(nullptr);
      // One that is just assigned another's old value could not be written in place.
      if (variable == nullptr || absl::c_linear_search(tables_, variable.get()) ||
          formula_.terms[table.result].kind == Term::Kind::kTable) {
        return false;
      }
      tables_.push_back(owners_.emplace_back(variable).get());
    }
    shape_ = tables_.front()->shape().value_or(Shape());
    if (shape_.rank() == 0 || shape_.num_elements() == 0) return false;
    width_ = shape_.num_elements() / shape_[0];
    return absl::c_all_of(
        tables_, [&](const Variable* table) { return table->shape().value_or(Shape()) == shape_; });
  }

  bool DoOperandsFit() const {
    std::vector<bool> is_whole;
    for (const Term& term : formula_.terms) {
      if (term.kind == Term::Kind::kInput) {
        const Tensor& input = context_.input(term.source);
        if (input.rank() > 0 && input.shape() != shape_) return false;
        is_whole.push_back(input.rank() > 0);
      } else {
        is_whole.push_back(term.kind != Term::Kind::kMap || is_whole[term.x] || is_whole[term.y]);
      }
    }
    const auto fits = [&](const TableFormula::Scatter& scatter) {
      Shape wanted = context_.input(scatter.ids).shape();
      wanted.Append(shape_.Sub(1, shape_.rank()));
      if (context_.input(scatter.rows).shape() != wanted) return false;
      if (scatter.count < 0) return true;
      const Tensor& count = context_.input(scatter.count);
      return count.rank() == 0 && Integers(count)[0] == shape_[0];
    };
    return absl::c_all_of(formula_.assigned, [&](int term) { return is_whole[term]; }) &&
           absl::c_all_of(formula_.scatters, fits);
  }

  // The terms of one row keep their order.
  bool SortRows() {
    for (const TableFormula::Scatter& scatter : formula_.scatters) {
      if (sorted_.count(scatter.ids) > 0) continue;
      const Tensor& ids = context_.input(scatter.ids);
      num_ids_ += ids.num_elements();
      if (num_ids_ > shape_.num_elements() / kElementsPerSortedId) return false;
      absl::StatusOr<std::vector<RowOffsets>> rows = RowsAt(ids, shape_[0], width_);
      if (!rows.ok()) return false;
      absl::c_sort(*rows, [](const RowOffsets& a, const RowOffsets& b) {
        return std::tie(a.target, a.source) < std::tie(b.target, b.source);
      });
      sorted_[scatter.ids] = *std::move(rows);
    }
    return true;
  }

  void BuildProgram() {
    std::vector<StripProgram::Value> values;
    for (const Term& term : formula_.terms) {
      if (term.kind == Term::Kind::kTable) {
        values.push_back(program_.AddTable(term.source));
      } else if (term.kind == Term::Kind::kInput) {
        values.push_back(program_.AddOperand(context_.input(term.source)));
      } else if (term.kind == Term::Kind::kZero) {
        values.push_back(program_.AddOperand(
            formula_.dtype == DataType::kFloat ? Tensor::Scalar(0.0F) : Tensor::Scalar(0.0)));
      } else if (term.kind == Term::Kind::kMap) {
        values.push_back(program_.AddStep(*term.kernel, values[term.x], values[term.y]));
      } else {
        const TableFormula::Scatter& scatter = formula_.scatters[term.source];
        values.push_back(program_.AddScatter(
            *term.kernel, values[term.x],
            {context_.input(scatter.rows).data(), sorted_[scatter.ids], width_}));
      }
    }
    for (int i = 0; i < tables_.size(); ++i) program_.Store(values[formula_.tables[i].result], i);
  }

  // Another step may have assigned one of them since.
  bool HaveLockedTablesTheShape() const {
    return absl::c_all_of(tables_, [&](const Variable* table) {
      return table->is_initialized() && table->locked_shape() == shape_;
    });
  }

  // Each row that has a gradient, once and in order, as its own source.
  std::vector<RowOffsets> ListRows() const {
    std::vector<RowOffsets> rows;
    for (const auto& [input, list] : sorted_) {
      for (const RowOffsets& row : list) rows.push_back({row.target, row.target});
    }
    if (sorted_.size() > 1) {
      absl::c_sort(rows, [](RowOffsets a, RowOffsets b) { return a.target < b.target; });
    }
    const auto is_same = [](RowOffsets a, RowOffsets b) { return a.target == b.target; };
    rows.erase(std::unique(rows.begin(), rows.end(), is_same), rows.end());
    return rows;
  }

  absl::StatusOr<bool> UpdateListedRows() const {
    const std::vector<RowOffsets> rows = ListRows();
    RowWriter writer(context_);
    RETURN_IF_ERROR(writer.Lock(tables_, static_cast<int64_t>(rows.size()), RowSlices::kWholeRows));
    if (!HaveLockedTablesTheShape()) return false;
    const auto update = [&](absl::Span<char* const> places, absl::Span<const RowOffsets> part) {
      std::array<StripProgram::Table, StripProgram::kMaxSteps> tables;
      for (size_t i = 0; i < places.size(); ++i) tables[i] = {places[i], places[i]};
      for (const RowOffsets& row : part) {
        program_.Update(row.source, row.source + width_, {tables.data(), places.size()},
                        row.target);
      }
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(writer.Apply(rows, width_, update));
    return true;
  }

  absl::StatusOr<bool> UpdateAllRows() const {
    const int64_t size = shape_.num_elements();
    if (context_.waiter() == nullptr && size > kMaxQuickElements) return VariableBusy();
    const std::vector<RowOffsets> rows = ListRows();
    VariableWriter writer(context_);
    RETURN_IF_ERROR(writer.Lock(tables_));
    if (!HaveLockedTablesTheShape()) return false;
    std::vector<StripProgram::Table> tables;
    for (Variable* table : tables_) {
      ASSIGN_OR_RETURN(const VariableWriter::Buffers buffers, writer.Rewrite(*table));
      tables.push_back({buffers.before, buffers.after});
    }
    const IdleSweep idle(context_, formula_, tables);
    // By whole blocks, which keeps the vectors aligned.
    constexpr int64_t kBlock = IdleSweep::kBlock;
    const auto update = [&](int64_t first_block, int64_t end_block) {
      const int64_t end = std::min(size, end_block * kBlock);
      if (idle.is_valid()) return UpdateRange(first_block * kBlock, end, tables, rows, idle);
      program_.Update(first_block * kBlock, end, tables, first_block * kBlock);
    };
    context_.pool().ParallelFor((size + kBlock - 1) / kBlock,
                                kBlock * kNanosPerTerm * static_cast<double>(formula_.terms.size()),
                                update);
    writer.Commit();
    return true;
  }

  // Gives `idle` the blocks that none of `rows` lies in.
  void UpdateRange(int64_t begin, int64_t end, absl::Span<const StripProgram::Table> tables,
                   absl::Span<const RowOffsets> rows, const IdleSweep& idle) const {
    constexpr int64_t kBlock = IdleSweep::kBlock;
    const RowOffsets* row = absl::c_partition_point(
        rows, [&](const RowOffsets& each) { return each.target + width_ <= begin; });
    while (begin < end) {
      const int64_t busy = row != rows.end() ? std::clamp(row->target, begin, end) : end;
      const int64_t num_blocks = (busy - begin) / kBlock;
      idle.Run(begin, num_blocks);
      begin += num_blocks * kBlock;
      int64_t stop = begin + kBlock;
      for (; row != rows.end() && row->target < std::min(end, stop + kBlock); ++row) {
        stop = std::max(stop, (row->target + width_ + kBlock - 1) / kBlock * kBlock);
      }
      program_.Update(begin, std::min(stop, end), tables, begin);
      begin = stop;
    }
  }

  const Context& context_;
  const TableFormula& formula_;
  std::vector<VariableRef> owners_;
  std::vector<Variable*> tables_;
  Shape shape_;
  int64_t width_ = 0;
  std::map<int, std::vector<RowOffsets>> sorted_;  // By the input that has their ids.
  int64_t num_ids_ = 0;
  StripProgram program_;
};

struct UpdateTables {
  static constexpr std::string_view kSignature =
      "_UpdateTables(inputs: Tinputs) -> (is_done: bool) "
      "{T: type; Tinputs: list(type); ops: list(string); arguments: list(int)}";

  explicit UpdateTables(const Attrs& attrs) {
    absl::StatusOr<TableFormula> parsed = TableFormula::Parse(attrs);
    attrs.Reject(parsed.status());
    if (parsed.ok()) formula = *std::move(parsed);
  }

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const bool is_done, TableUpdate(context, formula).Run());
    return Tensor::Scalar(is_done);
  }

  TableFormula formula;
};

}  // namespace

void RegisterTableUpdateOp(OpRegistry& ops) {
  CHECK_OK(ops.Declare(UpdateTables::kSignature));
  ops.Add<UpdateTables>("_UpdateTables", kFullFloatTypes);
}

}  // namespace tensord
