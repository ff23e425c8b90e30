#include "tensord/lib/kernels/embedding/row_sum_ops.h"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "tensord/lib/framework/variable_rows.h"
#include "tensord/lib/kernels/array/dereference.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/index_range.h"
#include "tensord/lib/kernels/math/row_sums.h"
#include "tensord/lib/kernels/math/segments.h"
#include "tensord/lib/kernels/state/variable_access.h"

namespace tensord {
namespace {

// `factors` is empty, or has one tensor with a number for each term.
absl::StatusOr<RowTerms> CheckTerms(const Tensor& picks, const Tensor& targets,
                                    absl::Span<const Tensor> factors, int64_t num_rows) {
  if (picks.rank() != 1 || targets.shape() != picks.shape() ||
      (!factors.empty() && factors[0].num_elements() != picks.num_elements())) {
    return InvalidArgument("Want a pick, a target and any factor for each term, got ",
                           picks.shape(), " picks and ", targets.shape(), " targets");
  }
  RETURN_IF_ERROR(CheckIndices(picks, num_rows));
  return RowTerms{targets, &picks, factors.empty() ? nullptr : factors[0].data<float>()};
}

absl::StatusOr<int64_t> CountSums(const Tensor& rows, const Tensor& targets, const Tensor& input) {
  ASSIGN_OR_RETURN(const int64_t count, ReadScalar(input, "count"));
  if (rows.rank() == 0 || count < 0) {
    return InvalidArgument("Cannot make ", count, " sums of the rows of ", rows.shape());
  }
  RETURN_IF_ERROR(CheckIndices(targets, count));
  return count;
}

// Whether each row is the one term of its own sum, as in a lookup that was not worth pooling.
bool ChangesNothing(const RowTerms& terms, int64_t num_rows, int64_t num_sums) {
  if (num_sums != num_rows || terms.targets.num_elements() != num_rows) return false;
  const Integers picks(*terms.picks);
  const Integers targets(terms.targets);
  for (int64_t i = 0; i < num_rows; ++i) {
    if (picks[i] != i || targets[i] != i) return false;
    if (terms.factors != nullptr && terms.factors[i] != 1) return false;
  }
  return true;
}

absl::StatusOr<Tensor> MakeSums(Context& context, FloatRows rows, const RowTerms& terms,
                                int64_t count, Shape row_shape) {
  row_shape.Insert(0, count);
  ASSIGN_OR_RETURN(Tensor sums, context.Allocate(DataType::kFloat, std::move(row_shape)));
  RETURN_IF_ERROR(SumRows(rows, terms, sums, context.pool()));
  return sums;
}

// UnsortedSegmentSum(Gather(rows, picks) * factors, targets, count).
struct SumPickedRows {
  static constexpr std::string_view kSignature =
      "_SumRows(rows: float; picks: Tpicks; targets: Ttargets; count: Tcount; "
      "factors: num_factors * float) -> (sums: float) "
      "{Tpicks: type in [DT_INT32, DT_INT64]; Ttargets: type in [DT_INT32, DT_INT64]; "
      "Tcount: type in [DT_INT32, DT_INT64]; num_factors: int >= 0}";

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& rows, const Tensor& picks,
                                    const Tensor& targets, const Tensor& count_input) const {
    ASSIGN_OR_RETURN(const int64_t count, CountSums(rows, targets, count_input));
    ASSIGN_OR_RETURN(const RowTerms terms,
                     CheckTerms(picks, targets, context.inputs().subspan(4), rows.dim(0)));
    if (ChangesNothing(terms, rows.dim(0), count)) return rows;
    return MakeSums(context, {rows.data<float>()}, terms, count, rows.shape().Sub(1, rows.rank()));
  }
};

// Sum i of _SumRows is row `picks[i]` of the result. That begins with the given rows, so a sum of
// one term takes no work and no room.
struct SpreadRows {
  static constexpr std::string_view kSignature =
      "_SpreadRows(rows: float; picks: int32; targets: int32; count: int32) -> "
      "(sums: float; picks_of_sums: int32)";
  static constexpr int32_t kNoTerm = -1;

  // Of the result's rows.
  struct Terms {
    void Add(int32_t pick, int32_t target) {
      picks.push_back(pick);
      targets.push_back(target);
    }

    std::vector<int32_t> picks;
    std::vector<int32_t> targets;
  };

  absl::Status operator()(Context& context, const Tensor& rows, const Tensor& picks,
                          const Tensor& targets, const Tensor& count_input) const {
    ASSIGN_OR_RETURN(const int64_t count, CountSums(rows, targets, count_input));
    RETURN_IF_ERROR(CheckTerms(picks, targets, {}, rows.dim(0)).status());
    if (rows.dim(0) > std::numeric_limits<int32_t>::max() - count) {
      return InvalidArgument("Too many rows for 32-bit picks");
    }
    ASSIGN_OR_RETURN(Tensor places, context.Allocate(DataType::kInt32, {count}));
    const auto num_given = static_cast<int32_t>(rows.dim(0));
    Terms terms;
    const int32_t num_rows = Place(picks.span<int32_t>(), targets.span<int32_t>(), num_given,
                                   places.mutable_span<int32_t>(), terms);
    Tensor sums = rows;
    if (num_rows > num_given) {
      for (int32_t i = 0; i < num_given; ++i) terms.Add(i, i);
      const Tensor new_picks = Tensor::Vector<int32_t>(terms.picks);
      ASSIGN_OR_RETURN(sums, MakeSums(context, {rows.data<float>()},
                                      {Tensor::Vector<int32_t>(terms.targets), &new_picks},
                                      num_rows, rows.shape().Sub(1, rows.rank())));
    }
    context.set_output(0, std::move(sums));
    context.set_output(1, std::move(places));
    return absl::OkStatus();
  }

  // A sum of no term or of several gets a new row. Returns how many rows there are then.
  static int32_t Place(absl::Span<const int32_t> picks, absl::Span<const int32_t> targets,
                       int32_t num_given, absl::Span<int32_t> places, Terms& terms) {
    absl::c_fill(places, kNoTerm);
    int32_t num_rows = num_given;
    for (size_t i = 0; i < picks.size(); ++i) {
      int32_t& place = places[targets[i]];
      if (place == kNoTerm) {
        place = picks[i];
        continue;
      }
      if (place < num_given) {
        terms.Add(place, num_rows);
        place = num_rows++;
      }
      terms.Add(picks[i], place);
    }
    for (int32_t& place : places) {
      if (place == kNoTerm) place = num_rows++;
    }
    return num_rows;
  }
};

// Where some rows of several tables are. They stay there for as long as this lives.
class TableRows {
 public:
  TableRows(Context& context, const float** addresses) : context_(context), next_(addresses) {}

  // `table` is a handle, a reference or a plain tensor. May be busy: see variable.h.
  absl::Status Append(const Tensor& table, const Tensor& ids) {
    RETURN_IF_ERROR(CheckVector(ids, "ids"));
    if (table.dtype() != DataType::kResource && table.dtype() != DataType::kRef) {
      return Locate(table, ids);
    }
    ASSIGN_OR_RETURN(const VariableRef variable, FindVariable(context_, table, DataType::kFloat));
    variables_.push_back(variable);
    RowReader& reader = readers_.emplace_back(context_);
    RETURN_IF_ERROR(reader.Lock(*variable, ids.num_elements(), RowSlices::kWholeRows));
    if (reader.is_direct()) return Locate(reader.value(), ids);
    // Others are writing rows, so each must be read under its own lock.
    readers_.pop_back();
    ASSIGN_OR_RETURN(const Tensor rows, Gather(context_, *variable, ids, 0, 0));
    copies_.push_back(rows);
    ASSIGN_OR_RETURN(const int64_t width, CheckRows(rows));
    for (int64_t i = 0; i < rows.dim(0); ++i) *next_++ = rows.data<float>() + i * width;
    return absl::OkStatus();
  }

  // Once a table has been appended.
  const Shape& row_shape() const { return *row_shape_; }

 private:
  // Returns their width.
  absl::StatusOr<int64_t> CheckRows(const Tensor& table) {
    if (table.rank() == 0) return InvalidArgument("params must be at least 1 dimensional");
    if (table.dtype() != DataType::kFloat) {
      return InvalidArgument("Want a table of floats, got ", table.dtype());
    }
    const Shape shape = table.shape().Sub(1, table.rank());
    if (row_shape_ && shape != *row_shape_) {
      return InvalidArgument("One shard has rows of shape ", shape, ", and another of shape ",
                             *row_shape_);
    }
    row_shape_ = shape;
    return shape.num_elements();
  }

  absl::Status Locate(const Tensor& table, const Tensor& ids) {
    ASSIGN_OR_RETURN(const int64_t width, CheckRows(table));
    RETURN_IF_ERROR(CheckIndices(ids, table.dim(0)));
    const auto* const first = table.data<float>();
    return VisitType(kIndexTypes, ids.dtype(), [&](auto tag) {
      const float** next = next_;
      for (const int64_t id : ids.span<TypeOf<decltype(tag)>>()) *next++ = first + id * width;
      next_ = next;
    });
  }

  Context& context_;
  const float** next_;
  std::optional<Shape> row_shape_;
  std::vector<VariableRef> variables_;  // They outlive their readers.
  std::deque<RowReader> readers_;
  std::vector<Tensor> copies_;
};

// SegmentSum(Gather(rows, picks) * factors, targets), where the rows are those that the ids name in
// each table in turn. The cache misses of all the tables overlap.
struct SumTableRows {
  static constexpr std::string_view kSignature =
      "_SumTableRows(tables: N * Ttables; ids: N * Tids; picks: int32; targets: int32; "
      "factors: num_factors * float) -> (sums: float) {N: int >= 1; "
      "Ttables: type in [DT_FLOAT, DT_RESOURCE]; Tids: type in [DT_INT32, DT_INT64]; "
      "num_factors: int >= 0}";
  static constexpr bool kKeepsRefs = true;

  explicit SumTableRows(const Attrs& attrs) : num_tables(static_cast<int>(attrs.Int("N"))) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    std::vector<Tensor> inputs;  // Those after the tables.
    for (const Tensor& input : context.inputs().subspan(num_tables)) {
      ASSIGN_OR_RETURN(inputs.emplace_back(), Dereference(input, context.waiter()));
    }
    int64_t num_rows = 0;
    for (int i = 0; i < num_tables; ++i) num_rows += inputs[i].num_elements();
    const absl::Span<const Tensor> rest = absl::MakeSpan(inputs).subspan(num_tables);
    ASSIGN_OR_RETURN(RowTerms terms, CheckTerms(rest[0], rest[1], rest.subspan(2), num_rows));
    ASSIGN_OR_RETURN(const int64_t count, CountSegments(Integers(terms.targets)));
    terms.is_sorted = true;

    ASSIGN_OR_RETURN(Tensor list, context.Allocate(DataType::kUint64, {num_rows}));
    auto* const addresses = list.mutable_data<const float*>();
    TableRows rows(context, addresses);
    for (int i = 0; i < num_tables; ++i) RETURN_IF_ERROR(rows.Append(context.input(i), inputs[i]));
    return MakeSums(context, {nullptr, addresses}, terms, count, rows.row_shape());
  }

  int num_tables;
};

}  // namespace

void RegisterRowSumOps(OpRegistry& ops) {
  CHECK_OK(ops.Declare(SumPickedRows::kSignature));
  CHECK_OK(ops.Declare(SumTableRows::kSignature));
  CHECK_OK(ops.Declare(SpreadRows::kSignature));
  ops.Add<SumPickedRows>("_SumRows").Add<SumTableRows>("_SumTableRows");
  ops.Add<SpreadRows>("_SpreadRows");
}

}  // namespace tensord
